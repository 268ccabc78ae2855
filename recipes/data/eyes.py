"""The eyes of labelled faces, for the recipes that draw on them."""

from typing import NamedTuple

import numpy as np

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
_MIN_EYE_WIDTH, _MAX_YAW = 9, 50  # pixels and degrees, for a drawing to look right
_WIDTH_PREFERENCE = 4  # the power of the eyes' width that a face's chance grows with


def copies_with_plain_eyes(faces: Faces, count: int, rng: np.random.Generator) -> Faces:
    """So many of the faces whose eyes are in plain view, most of them large, to be drawn on."""
    points = faces.contour_points
    spans = [points[:, eye.upper[-1]] - points[:, eye.upper[0]] for eye in EYES]
    widths = np.linalg.norm(spans, axis=2).min(axis=0)
    is_labelled = np.isfinite(points[:, _EYE_POINTS]).all(axis=(1, 2))
    is_covered = (faces.covered[:, _EYE_POINTS] > 0.5).any(axis=1)
    is_plain = (widths > _MIN_EYE_WIDTH) & (np.abs(faces.projection.yaw) < _MAX_YAW)
    usable = np.flatnonzero(is_labelled & ~is_covered & is_plain)
    chances = widths[usable] ** _WIDTH_PREFERENCE
    chosen = faces.take(rng.choice(usable, count, p=chances / chances.sum()))
    return chosen._replace(images=[image.copy() for image in chosen.images])


class Surroundings(NamedTuple):
    """The pixels round an eye. In its frame, the corners are 0 and 1, and y points down."""

    near: Flags
    """(H,W): which they are."""
    x: Floats
    y: Floats
    corner: complex
    span: complex
    """From one corner to the other, in the image."""

    @staticmethod
    def of(image: Pixels, lid: Floats) -> "Surroundings":
        corner, span = lid[0] @ (1, 1j), (lid[-1] - lid[0]) @ (1, 1j)
        rows, columns = np.indices(image.shape[:2])
        in_eye = (columns + 1j * rows - corner) / span
        near = (in_eye.real > 0) & (in_eye.real < 1) & (np.abs(in_eye.imag) < 1)
        return Surroundings(near, in_eye.real[near], in_eye.imag[near], corner, span)

    def heights(self, lid: Floats) -> Floats:
        """The lid's y at each pixel's x. It is taken for a parabola."""
        in_eye = (lid @ (1, 1j) - self.corner) / self.span
        return np.polyval(np.polyfit(in_eye.real, in_eye.imag, 2), self.x)
