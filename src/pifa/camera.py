"""A pinhole camera."""

import math
import os
from dataclasses import dataclass, fields
from functools import lru_cache
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pifa.arrays import Floats
from pifa.errors import ImageError, OptionError
from pifa.imaging.picture import FILM_DIAGONAL, MAX_PIXELS

_USUAL_LENS = 27.0  # as phones and webcams have. It sees 77 degrees from corner to corner


@dataclass(frozen=True)
class Camera:
    """A camera without distortion, in pixels of the image as it is displayed.

    Attributes:
        fx: The focal length along x.
        fy: The focal length along y.
        cx: The x of the principal point. As in OpenCV, the top-left pixel's centre is at (0, 0).
        cy: Its y.

    Raises:
        OptionError: A value is not a finite number, or a focal length is not positive.
    """

    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value, is_focal = getattr(self, name), name.startswith("f")
            if not (
                isinstance(value, Real) and (0 if is_focal else -math.inf) < float(value) < math.inf
            ):
                allowed = "a finite number of pixels" + " above 0" * is_focal
                raise OptionError(f"a camera's {name} must be {allowed}, not {value!r}")
            object.__setattr__(self, name, float(value))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Self:
        """From OpenCV's camera matrix, [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]."""
        try:
            (fx, skew, cx), (zero, fy, cy), last = np.asarray(matrix, float).tolist()
            if (skew, zero, last) == (0, 0, [0, 0, 1]):
                return cls(fx, fy, cx, cy)
        except (TypeError, ValueError):
            pass
        form = "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"
        raise OptionError(f"a camera's matrix must be {form}, not {matrix!r}")

    @classmethod
    def from_fov(cls, degrees: float, size: tuple[int, int]) -> Self:
        """From the horizontal field of view, and the image's width and height."""
        if not (isinstance(degrees, Real) and 0 < degrees < 180):
            raise OptionError(f"a field of view must be between 0 and 180 degrees, not {degrees!r}")
        width, height = checked_size(size)
        return cls._centred(width / 2 / math.tan(math.radians(degrees) / 2), width, height)

    @classmethod
    def from_exif(cls, path: str | os.PathLike[str]) -> "Camera":
        """From the focal length that a photo states. It may have been resized, but not cropped.

        Raises:
            ImageError: The photo cannot be read, or states no focal length.
        """
        from pifa.readers.images import read_lens

        lens, size = read_lens(path)
        if lens is None:
            name = path if isinstance(path, str | os.PathLike) else "the photo"
            raise ImageError(f"{name}: its EXIF states no focal length. Use Camera.from_fov")
        return camera_for(size, lens)

    @classmethod
    def _centred(cls, focal_length: float, width: int, height: int) -> Self:
        return cls(focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> Floats:
        """(3,3), as OpenCV takes it."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def project(self, points: ArrayLike) -> Floats:
        """The (...,2) pixels at which (...,3) points in the camera's millimetres are seen."""
        places, depths = np.split(np.asarray(points, float), [2], axis=-1)
        return np.asarray(places / depths * (self.fx, self.fy) + (self.cx, self.cy))


@lru_cache
def camera_for(size: tuple[int, int], lens: float | None = None) -> Camera:
    """Of a picture with this `Picture.lens`, or else with a usual one."""
    return Camera._centred((lens or _USUAL_LENS) * math.hypot(*size) / FILM_DIAGONAL, *size)


def checked_size(size: tuple[int, int]) -> tuple[int, int]:
    sides = list(size) if isinstance(size, tuple | list | np.ndarray) else []
    if len(sides) != 2 or not all(isinstance(n, int | np.integer) and n > 0 for n in sides):
        raise OptionError(f"size must be an image's width and height in pixels, not {size!r}")
    width, height = map(int, sides)
    if width * height > MAX_PIXELS:
        raise OptionError(f"size is {width} x {height}, and the limit is {MAX_PIXELS:,} pixels")
    return width, height
