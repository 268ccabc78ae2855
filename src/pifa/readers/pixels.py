"""Arrays of any type, channels and layout, as the bytes that kernels take."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pifa.errors import ImageError
from pifa.imaging.picture import MAX_PIXELS, MAX_SIDE, Picture

_STRAY_SHARE = 3e-4
_BAND = 2**18  # pixels that are converted at once: their copies stay in the cache


def check_size(width: int, height: int, name: str) -> None:
    if min(width, height) < 1:
        raise ImageError(f"{name}: {width} x {height} pixels is empty")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limits = f"{MAX_PIXELS:,} pixels, and {MAX_SIDE:,} a side"
        raise ImageError(f"{name}: {width} x {height} pixels is too large, the limit is {limits}")


def bands(width: int, height: int) -> Iterator[slice]:
    """An image's rows, a few at a time."""
    step = math.ceil(_BAND / width)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def read_array(array: NDArray[Any], bgr: bool, name: str) -> Picture:
    if not (array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4)):
        raise ImageError(
            f"{name}: the shape is {array.shape}, but must be (height, width) "
            "or (height, width, channels) with 1 to 4 channels"
        )
    height, width = array.shape[:2]
    check_size(width, height, name)
    if array.shape[2:] != (3,):
        array = np.atleast_3d(array)
        array = array[..., :3] if array.shape[2] == 4 else array[..., :1]
    if array.strides[2] < 0:  # `frame[..., ::-1]` needs no copy
        array, bgr = array[..., ::-1], not bgr
    if array.dtype == np.uint8 and array.strides[1:] == (3, 1) and array.shape[2] == 3:
        return Picture.of(np.ascontiguousarray(array), bgr)

    gain = None if array.dtype == np.uint8 else np.float32(255 / _white(array, name))
    pixels = np.empty((height, width, 3), np.uint8)
    for rows in bands(width, height):
        band = array[rows]
        if gain is not None:
            band = np.rint(band * gain).clip(0, 255).astype(np.uint8)
        for channel in range(3):  # all at once, NumPy would copy three bytes at a time
            pixels[rows, :, channel] = band[..., channel % band.shape[2]]
    return Picture.of(pixels, bgr)


def stays_within(array: NDArray[Any], level: float) -> bool:
    """But for a few values, such as a sensor's hot pixels. A sample of a large image tells."""
    sample = array[:: len(array) // 128 + 1, :: array.shape[1] // 128 + 1]
    return bool(np.count_nonzero(sample > level) <= _STRAY_SHARE * sample.size)


def _white(array: NDArray[Any], name: str) -> float:
    """The values, not the type, tell the range: 12-bit data fills no uint16."""
    if array.dtype.kind not in "iuf":
        raise ImageError(f"{name}: the values must be numbers, not {array.dtype}")
    darkest, brightest = float(array.min()), float(array.max())
    if not math.isfinite(darkest + brightest):
        raise ImageError(f"{name}: holds NaN or infinite values")
    if darkest < -0.25 * brightest:
        raise ImageError(
            f"{name}: the values run from {darkest:g} to {brightest:g}, but black must be 0"
        )
    # Resampling overshoots a little, so a float image may pass its white.
    overshoot = 1.5 if array.dtype.kind == "f" else 1.001  # 65535 / 16 rounds to 4096
    whites = [1, 255] if array.dtype.kind == "f" else [255]
    whites += [2**bits - 1 for bits in (10, 12, 14, 16)]
    return next((white for white in whites if stays_within(array, white * overshoot)), brightest)
