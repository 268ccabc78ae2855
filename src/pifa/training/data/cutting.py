"""The small images that training keeps of a photo: each face's surroundings, and non-faces."""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.windows import box_centres, box_sides, square_boxes
from pifa.training.data.patches import crop_of

SMALLEST_FACE = 12
"""Pixels. A smaller face shows too little to learn from."""
NON_FACE_ZOOM = 1.5
"""A non-face tile's side, over that of the box that is taken for a face."""
FACE_SIDE = 112
"""Pixels that a larger face is reduced to, since no method sees more."""

_CONTEXT = 2.0  # a cutout's side over its face's, which leaves room for rough starts
_TILE_SIDE = 112  # pixels at most
_LOG_BOX_SIDES = -2.3, -0.5  # a non-face's box is from 0.1 to 0.6 of the photo's shorter side
# A box is on a face if their centres are within this share of the larger one's side. It still
# counts as a non-face if it is so much smaller that it shows only a part, such as an eye.
_ON_FACE_WITHIN, _PART_OF_FACE = 0.7, 0.35


class Cutout(NamedTuple):
    """A face's surroundings. A point p of the photo lies at `zoom * (p - corner)` in them."""

    image: Pixels
    corner: Floats
    zoom: float


def cut_out(
    photo: Pixels, box: Floats, context: float = _CONTEXT, largest: float = FACE_SIDE
) -> Cutout:
    """The surroundings of the face in this box, as far as the photo reaches."""
    step = max(float(box_sides(box)) / largest, 1.0)  # the photo's pixels for each of ours
    centre, reach = box_centres(box), context * box_sides(box) / 2
    start = np.maximum(np.rint(centre - reach), 0)
    end = np.minimum(centre + reach, _size_of(photo))
    width, height = np.maximum((end - start) // step, 1).astype(int)

    # Crops are square, so a square one is made and then trimmed.
    size, corner = max(width, height), start + (step - 1) / 2
    middle = corner + step * (size - 1) / 2
    square = crop_of(photo, np.array([*middle, step * size, 0]), size)
    return Cutout(square[:height, :width].copy(), corner, 1 / step)


def random_non_faces(
    photo: Pixels, faces: Floats, attempts: int, rng: np.random.Generator
) -> list[Pixels]:
    """Tiles of the background and of parts of faces. `faces` (n,4) are the boxes to avoid."""
    size, face_sides, tiles = _size_of(photo), box_sides(faces), []
    for _ in range(attempts):
        side = size.min() * math.exp(rng.uniform(*_LOG_BOX_SIDES))
        centre = rng.uniform(side / 2, size - side / 2)
        apart = np.abs(box_centres(faces) - centre).max(axis=1)
        is_on_face = apart < _ON_FACE_WITHIN * np.maximum(face_sides, side)
        if side >= SMALLEST_FACE and not (is_on_face & (side > _PART_OF_FACE * face_sides)).any():
            tiles.append(non_face_tile(photo, centre, side, _TILE_SIDE))
    return tiles


def non_face_tile(image: Pixels, centre: Floats, side: float, largest: int) -> Pixels:
    """The surroundings of a square box, in no more than `largest` pixels a side."""
    tile_side = NON_FACE_ZOOM * side
    return crop_of(image, np.array([*centre, tile_side, 0]), min(round(tile_side), largest))


def non_face_boxes(tiles: list[Pixels]) -> Floats:
    """(n,4): the box that each tile was cut round, in the tile's pixels."""
    sides = np.array([len(tile) for tile in tiles], np.float64)
    return square_boxes(np.column_stack([sides, sides]) / 2, sides / NON_FACE_ZOOM)


def _size_of(photo: Pixels) -> Floats:
    height, width = photo.shape[:2]
    return np.array([width, height])
