"""Whole photos with their faces marked, which the detector learns from, and non-faces from them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from pifa.arrays import Flags, Floats, Pixels, Rows
from pifa.detection.detector import Detector
from pifa.geometry.windows import box_centres, box_sides, make_windows, square_boxes
from pifa.imaging.picture import Picture
from pifa.training.data.cutting import non_face_tile
from pifa.training.data.patches import crop_of
from recipes.data.blobs import Blob

HELD_OUT_FOLDER = "houses/"
"""The part of `scenes/train.zip` that false faces are counted on, and that is never learned."""

_JPEG_QUALITY = 95
# A box is no mistake if it shows a face even roughly: with its centre within this share of the
# face's side, and with a side that is within this range of the face's.
_ON_FACE_WITHIN, _MIN_RATIO, _MAX_RATIO = 0.7, 0.45, 2.5
# The back of a head needs a face of so many pixels, with so many of its sides above its centre.
_SMALLEST_HEAD, _ROOM_FOR_HAIR = 60, 1.1
_TILE = 96  # pixels at most


@dataclass(frozen=True)
class Squares:
    """The squares round n faces' landmarks, each at its face's roll. Indexing picks faces."""

    centres: Floats
    """(n,2) pixels."""
    sides: Floats
    yaws: Floats
    """Degrees, or NaN."""
    rolls: Floats
    """Degrees, or NaN."""

    @staticmethod
    def upright(centres: Floats, sides: Floats) -> "Squares":
        """Of faces whose angles are not known."""
        return Squares(centres, sides, *np.full((2, len(sides)), np.nan))

    @staticmethod
    def of(boxes: Floats) -> "Squares":
        return Squares.upright(box_centres(boxes), box_sides(boxes))

    @staticmethod
    def none() -> "Squares":
        return Squares.upright(np.empty((0, 2)), np.empty(0))

    @staticmethod
    def concatenate(parts: Sequence["Squares"]) -> "Squares":
        names = Squares.__dataclass_fields__
        return Squares(**{n: np.concatenate([vars(part)[n] for part in parts]) for n in names})

    @property
    def boxes(self) -> Floats:
        return square_boxes(self.centres, self.sides)

    def zoomed(self, zoom: float) -> "Squares":
        return replace(self, centres=zoom * (self.centres + 0.5) - 0.5, sides=zoom * self.sides)

    def holds(self, boxes: Floats, within: float = _ON_FACE_WITHIN) -> Flags:
        """Which of (m,4) boxes show any of these faces, even roughly."""
        apart = np.abs(box_centres(boxes)[:, None] - self.centres).max(axis=2)
        ratios = box_sides(boxes)[:, None] / self.sides
        is_near = apart < within * self.sides
        return (is_near & (ratios > _MIN_RATIO) & (ratios < _MAX_RATIO)).any(axis=1)

    def __len__(self) -> int:
        return len(self.sides)

    def __getitem__(self, faces: Rows) -> "Squares":
        return Squares(**{name: field[faces] for name, field in vars(self).items()})


class Scene(NamedTuple):
    jpeg: bytes
    """The photo. Ten thousand of them would not fit the memory as pixels."""
    faces: Squares
    doubtful: Squares
    """Possible faces. A detector is neither taught to find them, nor to pass them over."""
    weight: float = 1.0
    """How often it is drawn, beside others."""

    @staticmethod
    def of(image: Pixels, faces: Squares, doubtful: Squares) -> "Scene":
        Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
        return Scene(file.getvalue(), faces, doubtful)

    def decode(self) -> Pixels:
        return np.asarray(Image.open(io.BytesIO(self.jpeg)))

    def reduced(self, longest: int) -> "Scene":
        """With no side of more than `longest` pixels."""
        if (small := reduced(full := self.decode(), longest)).shape == full.shape:
            return self
        zoom = len(small) / len(full)
        scene = Scene.of(small, self.faces.zoomed(zoom), self.doubtful.zoomed(zoom))
        return scene._replace(weight=self.weight)

    def is_mistake(self, boxes: Floats, within: float = _ON_FACE_WITHIN) -> Flags:
        """Which of (m,4) boxes are on no doubtful face, and not `within` sides of a sure one."""
        return ~(self.faces.holds(boxes, within) | self.doubtful.holds(boxes))


class Mistake(NamedTuple):
    """Where a detector saw a face that is not there."""

    scene: int
    centre: Floats
    side: float
    tile: Pixels
    """A non-face for the aligner."""


def reduced(image: Pixels, longest: int) -> Pixels:
    """With no side of more than `longest` pixels."""
    picture = Image.fromarray(image)
    picture.thumbnail((longest, longest))
    return np.asarray(picture)


def find_mistakes(detector: Detector, scenes: list[Scene], min_face: float) -> list[Mistake]:
    mistakes = []
    for i, scene in enumerate(scenes):
        boxes = detector(Picture.of(image := scene.decode()), min_face).boxes
        boxes = boxes[scene.is_mistake(boxes)]
        for centre, side in zip(box_centres(boxes), box_sides(boxes), strict=True):
            mistakes.append(Mistake(i, centre, side, non_face_tile(image, centre, side, _TILE)))
    return mistakes


def backs_of_heads(scenes: list[Scene], count: int, rng: np.random.Generator) -> list[Pixels]:
    """Non-face tiles: real heads and shoulders, with their hair spread over the face."""
    heads = [
        (scene, centre, side)
        for scene in scenes
        for centre, side in zip(scene.faces.centres, scene.faces.sides, strict=True)
        if _SMALLEST_HEAD < side < centre[1] / _ROOM_FOR_HAIR
    ]
    return [_back_of_head(*heads[i], rng) for i in rng.integers(len(heads), size=count)]


def _back_of_head(scene: Scene, centre: Floats, side: float, rng: np.random.Generator) -> Pixels:
    """The ranges here were set by eye, in sides of the face and then of the tile."""
    tile = non_face_tile(image := scene.decode(), centre, side, _TILE)
    crown = centre + side * np.array([rng.uniform(-0.25, 0.25), -rng.uniform(0.9, 1.05)])
    (on_hair,) = make_windows(crown[None], side * rng.uniform(0.25, 0.5, 1), rng.uniform(0, 360))
    over_face = Blob(
        x=0,
        y=rng.uniform(-0.2, -0.05),
        half_width=rng.uniform(0.38, 0.5),
        half_height=rng.uniform(0.48, 0.6),
    )
    over_face.paste(tile, crop_of(image, on_hair, len(tile)), feather=0.2)
    return tile
