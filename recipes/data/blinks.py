"""Faces with their eyes closed by a warp, because people seldom keep a photo of a blink."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from pifa.arrays import Flags, Floats, Pixels
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.geometry.scheme import built_in_indices
from pifa.training.data.faces import Faces


class Eye(NamedTuple):
    """The built-in points of each lid, from corner to corner and left to right in the image."""

    upper: list[int]
    lower: list[int]
    blink: int
    """The index of its blendshape `eyeBlink`."""
    wide: int
    """That of `eyeWide`."""


def _eye(side: str, first: str, last: str) -> Eye:
    def lid(name: str) -> list[int]:
        parts = first, f"{name}_{first}", f"{name}_{last}", last
        return list(built_in_indices(" ".join(f"{side}_eye_{part}" for part in parts)))

    blink, wide = (BLENDSHAPES.index(f"eye{name}{side.title()}") for name in ("Blink", "Wide"))
    return Eye(lid("upper"), lid("lower"), blink, wide)


EYES = _eye("right", "outer", "inner"), _eye("left", "inner", "outer")
_EYE_POINTS = list(built_in_indices("*_eye_*"))
_SKIN = 0.3  # the strip above an eye that is stretched over it, in eye widths
_LASHES = 0.07  # the dark edge of the lid, which moves whole
_EDGE_COVER = 0.3  # how much of a pixel on the lid's new edge it covers
_MIN_EYE_WIDTH, _MAX_YAW = 9, 50  # pixels and degrees, for the warp to look right
_WIDTH_PREFERENCE = 4  # the power of the eyes' width that a face's chance grows with
# The range that a closure is drawn from reaches past the most, so half of the eyes get that.
_CLOSURES, _MOST_CLOSED = (0.45, 1.5), 0.95
_BOTH_EYES_CHANCE = 0.5  # without as many winks, a network learns that the lids move together
# A shut eye's lashes and their shadow make a dark band, which a network would take for a slit.
_FRINGE_CHANCE, _FRINGE_HEIGHTS, _FRINGE_DARKNESS = 0.7, (0.06, 0.26), (0.45, 0.9)
_FRINGE_ABOVE = 0.1, 0.5  # the share of it that lies above the line where the lids meet
_FRINGE_SOFTNESS = 0.06, 0.18  # its edge's width. Like its height, that is in eye widths
_SHUT_BLINKS, _MOST_SHUTTING = (0.35, 0.6), 0.7
_IRIS_HIDDEN_FROM = 0.6  # a closure
_FULL_BLINK = 0.8  # about the most that FaceLandmarker gives for `eyeBlink`


def blinking(faces: Faces, count: int, rng: np.random.Generator) -> Faces:
    """Copies of faces whose eyes are in plain view. They close one or both, some only half."""
    made = faces.take(_choose(faces, count, rng))
    made = made._replace(images=[image.copy() for image in made.images])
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


def _choose(faces: Faces, count: int, rng: np.random.Generator) -> np.ndarray:
    points = faces.contour_points
    spans = [points[:, eye.upper[-1]] - points[:, eye.upper[0]] for eye in EYES]
    widths = np.linalg.norm(spans, axis=2).min(axis=0)
    is_labelled = np.isfinite(points[:, _EYE_POINTS]).all(axis=(1, 2))
    is_covered = (faces.covered[:, _EYE_POINTS] > 0.5).any(axis=1)
    is_plain = (widths > _MIN_EYE_WIDTH) & (np.abs(faces.projection.yaw) < _MAX_YAW)
    usable = np.flatnonzero(is_labelled & ~is_covered & is_plain)
    chances = widths[usable] ** _WIDTH_PREFERENCE
    return rng.choice(usable, count, p=chances / chances.sum())


class _Surroundings(NamedTuple):
    """The pixels round an eye. In its frame, the corners are 0 and 1, and y points down."""

    near: Flags
    """(H,W): which they are."""
    x: Floats
    y: Floats
    corner: complex
    span: complex
    """From one corner to the other, in the image."""

    @staticmethod
    def of(image: Pixels, lid: Floats) -> "_Surroundings":
        corner, span = lid[0] @ (1, 1j), (lid[-1] - lid[0]) @ (1, 1j)
        rows, columns = np.indices(image.shape[:2])
        in_eye = (columns + 1j * rows - corner) / span
        near = (in_eye.real > 0) & (in_eye.real < 1) & (np.abs(in_eye.imag) < 1)
        return _Surroundings(near, in_eye.real[near], in_eye.imag[near], corner, span)

    def heights(self, lid: Floats) -> Floats:
        """The lid's y at each pixel's x. It is taken for a parabola."""
        in_eye = (lid @ (1, 1j) - self.corner) / self.span
        return np.polyval(np.polyfit(in_eye.real, in_eye.imag, 2), self.x)


def _draw_fringe(image: Pixels, lid: Floats, rng: np.random.Generator) -> None:
    eye, height = _Surroundings.of(image, lid), rng.uniform(*_FRINGE_HEIGHTS)
    half_heights = height * np.sqrt(eye.x * (1 - eye.x))
    middles = eye.heights(lid) + half_heights * (1 - 2 * rng.uniform(*_FRINGE_ABOVE))
    inside = (half_heights - np.abs(eye.y - middles)) / rng.uniform(*_FRINGE_SOFTNESS)
    cover = np.clip(inside + 0.5, 0, 1)
    image[eye.near] = image[eye.near] * (1 - rng.uniform(*_FRINGE_DARKNESS) * cover[:, None])


def lower_lid(image: Pixels, upper: Floats, lower: Floats, closure: float) -> None:
    """Draw the upper lid down by this share of the way to the lower one, in place."""
    near, x, y, corner, span = eye = _Surroundings.of(image, upper)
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
