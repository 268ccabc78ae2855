"""Aligned crops, as face recognisers (ArcFace) and generators (FFHQ) are trained on.

Points are complex numbers here, so a similarity is a product and a sum.
"""

import cmath
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.errors import OptionError
from pifa.face import Face
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample
from pifa.readers.images import ImageSource, read_image

Points = NDArray[np.complex128]

LARGEST = 4096
_ARCFACE_X = 38.2946, 73.5318, 56.0252, 41.5493, 70.7299
_ARCFACE_Y = 51.6963, 51.5014, 71.7366, 92.3655, 92.2041
_ARCFACE_IN_WINDOW = np.array([1, 1j]) @ (np.array([_ARCFACE_X, _ARCFACE_Y]) - 55.5) / 112
_STANDARD_UNTIL, _STEADY_FROM = 20, 45  # degrees that the face is turned from the camera


class Crop(NamedTuple):
    pixels: Pixels
    """(size,size,3): RGB or, from an array, in its own channel order."""
    transform: Floats
    """(2,3): takes a crop's (x, y, 1) to the photo's (x, y)."""


class Style(NamedTuple):
    edge: Callable[[Points], complex]
    """From the five points, the vector along the window's top edge."""
    centre: Callable[[Points, complex], complex]
    size: int
    reflects: bool
    """Whether the photo is mirrored beyond its edges. Otherwise it is black there."""


def _arcface_edge(five: Points) -> complex:
    own = five - five.mean()
    return complex(np.vdot(own, own) / np.vdot(own, _ARCFACE_IN_WINDOW))


def _arcface_centre(five: Points, edge: complex) -> complex:
    return complex(five.mean() - edge * _ARCFACE_IN_WINDOW.mean())


def _ffhq_edge(five: Points) -> complex:
    across, down = five[1] - five[0], five[3:].mean() - five[:2].mean()
    return cmath.rect(max(4 * abs(across), 3.6 * abs(down)), cmath.phase(across - 1j * down))


def _ffhq_centre(five: Points, _: complex) -> complex:
    return complex(0.9 * five[:2].mean() + 0.1 * five[3:].mean())


STYLES = {
    "arcface": Style(_arcface_edge, _arcface_centre, 112, False),
    "ffhq": Style(_ffhq_edge, _ffhq_centre, 1024, True),
}


def crop(
    image: ImageSource,
    face: Face,
    style: Literal["arcface", "ffhq"] = "arcface",
    size: int | None = None,
) -> Crop:
    """A face's aligned square. By default ArcFace's is 112 pixels a side, and FFHQ's 1024."""
    if not isinstance(face, Face):
        raise OptionError(f"a crop is of one Face, not of a {type(face).__name__}")
    if style not in STYLES:
        raise OptionError(f'style must be "arcface" or "ffhq", not {style!r}')
    own = STYLES[style]
    size = own.size if size is None else size
    if not isinstance(size, int | np.integer) or not 1 <= size <= LARGEST:
        raise OptionError(f"size must be a whole number from 1 to {LARGEST}, not {size!r}")
    five = face.mapped(5, "contour_points") @ np.array([1, 1j])
    edge = _steady(own.edge, five, face)
    centre, step = own.centre(five, edge), edge / size
    corner = centre - step * (1 + 1j) * (size - 1) / 2
    columns = np.array([step, 1j * step, corner])
    picture = read_image(image)
    pixels = _resample(picture, centre, edge, int(size), own.reflects)
    return Crop(pixels, np.array([columns.real, columns.imag]))


def _steady(edge_of: Callable[[Points], complex], five: Points, face: Face) -> complex:
    """Towards a profile the five points close up. Then those of the face turned back count."""
    turn = math.degrees(math.acos(np.clip(face.pose.rotation[2, 2], -1, 1)))
    share = np.interp(turn, (_STANDARD_UNTIL, _STEADY_FROM), (0, 1))
    if not share:
        return edge_of(five)
    upright = face.mapped(5, "shape")[:, :2] @ np.array([1, 1j])
    steady = edge_of(upright * cmath.rect(face.pixels_per_mm, math.radians(face.pose.roll)))
    return complex(steady if share == 1 else steady * (edge_of(five) / steady) ** (1 - share))


def _resample(
    picture: Picture, centre: complex, edge: complex, size: int, reflects: bool
) -> Pixels:
    """At the photo's own resolution first, and then reduced: that filters what would alias."""
    pixels, corner = _surroundings(
        picture, centre, (abs(edge.real) + abs(edge.imag)) / 2 + 2, reflects
    )
    fine = max(min(round(abs(edge)), LARGEST), size)
    window = np.array([[(centre - corner).real, (centre - corner).imag, edge.real, edge.imag]])
    square: Pixels = sample(*Picture.of(pixels, picture.bgr), window, fine)[0]
    if fine == size:
        return square
    return np.array(Image.fromarray(square).resize((size, size), Image.Resampling.BICUBIC))


def _surroundings(
    picture: Picture, centre: complex, reach: float, reflects: bool
) -> tuple[Pixels, complex]:
    """Pixels that hold all within `reach`, with the photo's overhang, and where they start."""
    size, middle = np.array(picture.pixels.shape[:2]), np.array([centre.imag, centre.real])
    before, after = (
        np.ceil(over).clip(0, size).astype(int)
        for over in (reach - middle, middle + reach - size + 1)
    )
    if not (before.any() or after.any()):
        return picture.pixels, 0j
    # What is mirrored may lie outside the window.
    low = np.minimum(middle - reach, size - 1 - after).clip(0, size - 1).astype(int)
    high = np.maximum(middle + reach + 2, before + 1).clip(1, size).astype(int)
    part = picture.pixels[low[0] : high[0], low[1] : high[1]]
    mode: Any = "reflect" if reflects else "constant"
    padded = np.pad(part, [*zip(before, after, strict=True), (0, 0)], mode)
    return padded, complex(*(low - before)[::-1])
