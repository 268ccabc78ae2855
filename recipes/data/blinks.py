"""Faces with their eyes closed by a warp, because people seldom keep a photo of a blink."""

import numpy as np
from scipy.ndimage import map_coordinates

from pifa.arrays import Floats, Pixels
from pifa.training.data.faces import Faces
from recipes.data.eyes import EYES, Surroundings, copies_with_plain_eyes

_SKIN = 0.3  # the strip above an eye that is stretched over it, in eye widths
_LASHES = 0.07  # the dark edge of the lid, which moves whole
_EDGE_COVER = 0.3  # how much of a pixel on the lid's new edge it covers
# The range that a closure is drawn from reaches past the most, so half of the eyes get that.
_CLOSURES, _MOST_CLOSED = (0.45, 1.5), 0.95
_BOTH_EYES_CHANCE = 0.5  # without as many winks, a network learns that the lids move together
# A shut eye's lashes and their shadow make a dark band, which a network would take for a slit.
_FRINGE_CHANCE, _FRINGE_HEIGHTS, _FRINGE_DARKNESS = 0.75, (0.06, 0.34), (0.45, 0.9)
_FRINGE_ABOVE = 0.1, 0.5  # the share of it that lies above the line where the lids meet
_FRINGE_SOFTNESS = 0.06, 0.18  # its edge's width. Like its height, that is in eye widths
_SHUT_BLINKS, _MOST_SHUTTING = (0.35, 0.6), 0.7
_IRIS_HIDDEN_FROM = 0.6  # a closure
_FULL_BLINK = 0.8  # about the most that FaceLandmarker gives for `eyeBlink`


def blinking(faces: Faces, count: int, rng: np.random.Generator) -> Faces:
    """Copies of faces whose eyes are in plain view. They close one or both, some only half."""
    made = copies_with_plain_eyes(faces, count, rng)
    downwards = made.projection.axes[:, :, 1]  # a millimetre down the head, in the image
    for i, (image, down) in enumerate(zip(made.images, downwards, strict=True)):
        points, closure = made.contour_points[i], min(rng.uniform(*_CLOSURES), _MOST_CLOSED)
        for side in (0, 1) if rng.random() < _BOTH_EYES_CHANCE else [rng.integers(2)]:
            eye = EYES[side]
            lower_lid(image, points[eye.upper], points[eye.lower], closure)
            if closure == _MOST_CLOSED and rng.random() < _FRINGE_CHANCE:
                _draw_fringe(image, points[eye.lower], rng)
            moves = closure * (points[eye.lower] - points[eye.upper])
            points[eye.upper] += moves
            made.shapes[i, eye.upper, 1] += moves @ down / (down @ down)
            blink = made.blendshapes[i, eye.blink]
            made.blendshapes[i, eye.blink] = np.maximum(blink, _FULL_BLINK * closure)
            made.blendshapes[i, eye.wide] *= 1 - closure
            if closure > _IRIS_HIDDEN_FROM:
                made.irises[i, side] = np.nan
    return made


def with_shut_lids(faces: Faces) -> Faces:
    """Teachers leave a gap between lids that are shut. Their `eyeBlink` tells which those are."""
    points = faces.contour_points.copy()
    for eye in EYES:
        shares = np.interp(faces.blendshapes[:, eye.blink], _SHUT_BLINKS, (0, _MOST_SHUTTING))
        gaps = points[:, eye.lower] - points[:, eye.upper]
        points[:, eye.upper] += np.nan_to_num(shares[:, None, None] * gaps)
    return faces._replace(contour_points=points)


def _draw_fringe(image: Pixels, lid: Floats, rng: np.random.Generator) -> None:
    eye, height = Surroundings.of(image, lid), rng.uniform(*_FRINGE_HEIGHTS)
    half_heights = height * np.sqrt(eye.x * (1 - eye.x))
    middles = eye.heights(lid) + half_heights * (1 - 2 * rng.uniform(*_FRINGE_ABOVE))
    inside = (half_heights - np.abs(eye.y - middles)) / rng.uniform(*_FRINGE_SOFTNESS)
    cover = np.clip(inside + 0.5, 0, 1)
    image[eye.near] = image[eye.near] * (1 - rng.uniform(*_FRINGE_DARKNESS) * cover[:, None])


def lower_lid(image: Pixels, upper: Floats, lower: Floats, closure: float) -> None:
    """Draw the upper lid down by this share of the way to the lower one, in place."""
    near, x, y, corner, span = eye = Surroundings.of(image, upper)
    # The skin above the upper lid stretches, and its lashes move whole.
    top, bottom = eye.heights(upper), eye.heights(lower)
    drop = closure * np.maximum(bottom - top, 0)
    pull = np.clip((y - top + _SKIN) / (_SKIN - _LASHES + drop), 0, 1)
    source = corner + span * (x + 1j * (y - drop * pull))

    planes, places = image.transpose(2, 0, 1).astype(float), [source.imag, source.real]
    drawn = np.column_stack(
        [map_coordinates(plane, places, order=1, mode="nearest") for plane in planes]
    )
    cover = np.clip((top + drop - y) * abs(span) + _EDGE_COVER, 0, 1)[:, None]
    image[near] = np.rint(cover * drawn + (1 - cover) * image[near])
