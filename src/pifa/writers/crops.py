"""Aligned crops, as face recognisers (ArcFace) and generators (FFHQ) are trained on.

Points are complex numbers here, so a similarity is a product and a sum.
"""

import cmath
import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pifa.arrays import Floats, Pixels
from pifa.errors import OptionError
from pifa.face import Face
from pifa.readers.images import ImageSource, read_image
from pifa.writers.crop_sizes import CROP_SIZES
from pifa.writers.resampling import resample

Points = NDArray[np.complex128]

MAX_SIZE, MAX_MARGIN = 4096, 2
_EYES, _MOUTH_CORNERS = slice(0, 2), slice(3, 5)  # of the five points
_TO_COMPLEX = np.array([1, 1j])
_ARCFACE_SIZE = CROP_SIZES["arcface"]
_ARCFACE_TEMPLATE = _TO_COMPLEX @ np.array(
    [(38.2946, 73.5318, 56.0252, 41.5493, 70.7299), (51.6963, 51.5014, 71.7366, 92.3655, 92.2041)]
)
_WIDE_SIZE, _WIDE_SHIFT = 128, 8  # InsightFace's other frame: the template, this far to the right
# Degrees that the face is turned from the camera, between which its frontal view takes over.
_TURN_OF_HANDOVER = 20, 45


class Crop(NamedTuple):
    """A face's aligned square."""

    pixels: Pixels
    """(size,size,3): RGB or, from an array, in that array's channel order."""
    transform: Floats
    """(2,3): takes a crop's (x, y, 1) to the photo's (x, y)."""


class _Style(NamedTuple):
    edge: Callable[[Points, int], complex]
    """From the five points and the crop's size, the vector along the square's top edge."""
    centre: Callable[[Points, int, complex], complex]
    """From those and that vector, the square's centre."""
    reflects: bool
    """Whether the photo is mirrored beyond its edges. Otherwise it is black there."""


def _mean(points: Points) -> complex:
    # On so few numbers, plain Python is many times as fast as NumPy.
    return complex(sum(points.tolist())) / len(points)


@lru_cache
def _arcface_template(size: int) -> Points:
    """The five points from the crop's centre, in sides of the crop.

    InsightFace defines them for multiples of 112 and of 128. Other sizes show what 112 does.
    """
    if size % _ARCFACE_SIZE == 0:
        pixels = _ARCFACE_TEMPLATE * size / _ARCFACE_SIZE
    elif size % _WIDE_SIZE == 0:
        pixels = (_ARCFACE_TEMPLATE + _WIDE_SHIFT) * size / _WIDE_SIZE
    else:
        return _arcface_template(_ARCFACE_SIZE)
    return np.asarray((pixels - (1 + 1j) * (size - 1) / 2) / size)


def _arcface_edge(five: Points, size: int) -> complex:
    centred = five - _mean(five)
    return complex(np.vdot(centred, centred) / np.vdot(centred, _arcface_template(size)))


def _arcface_centre(five: Points, size: int, edge: complex) -> complex:
    return _mean(five) - edge * _mean(_arcface_template(size))


def _ffhq_edge(five: Points, _size: int) -> complex:
    """The formula of FFHQ's own script (Karras et al. 2019), as is the centre's."""
    left_eye, right_eye = five[_EYES]
    across, down = right_eye - left_eye, _mean(five[_MOUTH_CORNERS]) - _mean(five[_EYES])
    return cmath.rect(max(4 * abs(across), 3.6 * abs(down)), cmath.phase(across - 1j * down))


def _ffhq_centre(five: Points, _size: int, _edge: complex) -> complex:
    return 0.9 * _mean(five[_EYES]) + 0.1 * _mean(five[_MOUTH_CORNERS])


_STYLES = {
    "arcface": _Style(_arcface_edge, _arcface_centre, reflects=False),
    "ffhq": _Style(_ffhq_edge, _ffhq_centre, reflects=True),
}


def crop(
    image: ImageSource,
    face: Face,
    style: Literal["arcface", "ffhq"] = "arcface",
    size: int | None = None,
    margin: float = 0,
) -> Crop:
    """Cut out a face's aligned square.

    Args:
        image: the photo, in any form that an `Aligner` takes.
        face: a face that was found in it.
        style: whose alignment is followed.
        size: the crop's side in pixels: by default 112 for ArcFace, and 1024 for FFHQ.
        margin: how much more is shown on each of the four sides, as a share of the usual side.
    """
    if not isinstance(face, Face):
        raise OptionError(f"a crop is of one Face, not of a {type(face).__name__}")
    if style not in _STYLES:
        raise OptionError(f'style must be "arcface" or "ffhq", not {style!r}')
    size = CROP_SIZES[style] if size is None else size
    if not isinstance(size, int | np.integer) or not 1 <= size <= MAX_SIZE:
        raise OptionError(f"size must be a whole number from 1 to {MAX_SIZE}, not {size!r}")
    if not isinstance(margin, Real) or not 0 <= margin <= MAX_MARGIN:
        raise OptionError(f"margin must be from 0 to {MAX_MARGIN}, not {margin!r}")

    chosen, five = _STYLES[style], face.mapped(5, "contour_points") @ _TO_COMPLEX
    edge = _edge_at_any_pose(chosen, five, face, size)
    centre = chosen.centre(five, size, edge)
    edge *= 1 + 2 * margin
    pixels = resample(read_image(image), centre, edge, int(size), chosen.reflects)

    step = edge / size
    first_pixel = centre - step * (1 + 1j) * (size - 1) / 2
    columns = np.array([step, 1j * step, first_pixel])
    return Crop(pixels, np.array([columns.real, columns.imag]))


def _edge_at_any_pose(style: _Style, five: Points, face: Face, size: int) -> complex:
    """Towards a profile the five points close up, and the usual fit zooms in and tilts.

    So the scale and the tilt pass over to those of the same face turned to the camera.
    """
    usual = style.edge(five, size)
    turn = math.degrees(math.acos(min(max(face.pose.rotation[2, 2], -1), 1)))
    if turn <= _TURN_OF_HANDOVER[0]:
        return usual
    frontal_share = np.interp(turn, _TURN_OF_HANDOVER, (0, 1))
    upright = face.mapped(5, "shape")[:, :2] @ _TO_COMPLEX
    placement = cmath.rect(face.pixels_per_mm, math.radians(face.pose.roll))
    frontal = style.edge(upright * placement, size)
    return complex(frontal * (usual / frontal) ** (1 - frontal_share))
