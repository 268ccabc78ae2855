"""Arrays of any type, channels and layout, as the bytes that kernels take."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from pifa.arrays import Pixels
from pifa.errors import ImageError
from pifa.imaging.picture import MAX_PIXELS, MAX_SIDE, Picture

_BAND = 2**18  # pixels that are converted at once: their copies stay in the cache
_SAMPLE_SIDE = 128  # so many rows and columns are enough to tell an image's range
_STRAY_SHARE = 3e-4  # of the values may be a sensor's hot pixels
_USUAL_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_ROUNDING = 1.001  # 65535 / 16 rounds to 4096, which is past 12 bits' white
# Resampling rings at edges, so some of a float image's values pass its black and its white.
_UNDERSHOOT, _OVERSHOOT = 0.25, 1.5
_MOST_VALUES, _SLIGHT_OVERSHOOT = 0.95, 1.1
_TOO_DARK = 32  # floats that stay below this are not meant as 0..255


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


def tensor_values(tensor: Any) -> NDArray[Any]:
    """PyTorch hands over no tensor that needs a gradient, is on a GPU or holds bfloat16."""
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        tensor = tensor.float() if "bfloat" in str(tensor.dtype) else tensor
    return np.asarray(tensor)


def read_array(array: NDArray[Any], bgr: bool, name: str) -> Picture:
    array = _channels_last(array, name)
    height, width, channels = array.shape
    check_size(width, height, name)
    colour, alpha = (array, None) if channels in (1, 3) else (array[..., :-1], array[..., -1:])
    if colour.strides[2] < 0:  # `frame[..., ::-1]` needs no copy
        colour, bgr = colour[..., ::-1], not bgr
    if channels == 3 and colour.dtype == np.uint8 and colour.strides[1:] == (3, 1):
        return Picture.of(np.ascontiguousarray(colour), bgr)
    if array.dtype != np.uint8:
        _check_values(colour, name)
    if alpha is not None and _has_even_alpha(array):
        alpha = None
    if alpha is None and (padded := _with_padding(colour)) is not None:
        return Picture.of(padded, bgr)
    pixels = to_bytes(colour, 255 if array.dtype == np.uint8 else white_level(colour))
    if alpha is not None:
        _lay_over_white(pixels, alpha, name)
    return Picture.of(pixels, bgr)


def _with_padding(colour: NDArray[Any]) -> Pixels | None:
    """The (H,W,4) bytes of which these are the first three channels, if they are."""
    height, width, channels = colour.shape
    if colour.dtype != np.uint8 or channels != 3 or colour.strides != (4 * width, 4, 1):
        return None
    # Only the array that it was cut from shows that a byte may be read after the last pixel.
    whole = colour.base
    if not isinstance(whole, np.ndarray) or byte_bounds(whole)[1] <= byte_bounds(colour)[1]:
        return None
    return as_strided(colour, (height, width, 4))


def to_bytes(colour: NDArray[Any], white: float) -> Pixels:
    """(H,W,3) bytes from one or three channels."""
    height, width, channels = colour.shape
    pixels = np.empty((height, width, 3), np.uint8)
    for rows in bands(width, height):
        band = colour[rows]
        if band.dtype != np.uint8:
            band = np.rint(band * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
        for channel in range(3):  # all at once, NumPy would copy three bytes at a time
            pixels[rows, :, channel] = band[..., channel % channels]
    return pixels


def white_level(array: NDArray[Any]) -> float:
    """The values tell the range, and the type does not: 12-bit data fills no uint16."""
    sample, is_float = _sample(array), array.dtype.kind == "f"
    if is_float and stays_within(sample, _TOO_DARK):
        is_mostly_within = np.mean(sample <= _SLIGHT_OVERSHOOT) >= _MOST_VALUES
        if is_mostly_within and stays_within(sample, _OVERSHOOT):
            return 1.0
        return float(np.quantile(sample.astype(np.float32), 1 - _STRAY_SHARE))
    for white in _USUAL_WHITES:
        if stays_within(sample, white * (_OVERSHOOT if is_float else _ROUNDING)):
            return white
    return float(array.max())


def stays_within(sample: NDArray[Any], level: float) -> bool:
    """Whether no values but a few stray ones pass this level."""
    return bool(np.count_nonzero(sample > level) <= _STRAY_SHARE * sample.size)


def _sample(array: NDArray[Any]) -> NDArray[Any]:
    height, width = array.shape[:2]
    return array[:: height // _SAMPLE_SIDE + 1, :: width // _SAMPLE_SIDE + 1]


def _channels_last(array: NDArray[Any], name: str) -> NDArray[Any]:
    """(height, width, channels), also from a batch of one and from PyTorch's order."""
    image = array[0] if array.ndim == 4 and len(array) == 1 else array
    if image.ndim == 2:
        return image[..., None]
    if image.ndim == 3 and 1 <= image.shape[2] <= 4:
        return image
    if image.ndim == 3 and len(image) in (1, 3):  # 2 or 4 may as well be a batch of grey images
        return np.moveaxis(image, 0, -1)
    raise ImageError(
        f"{name}: the shape is {array.shape}, but must be that of one image: (height, width), "
        "(height, width, 1 to 4 channels) or (1 or 3 channels, height, width)"
    )


def _check_values(array: NDArray[Any], name: str) -> None:
    if array.dtype.kind not in "iuf":
        raise ImageError(f"{name}: the values must be numbers, not {array.dtype}")
    darkest, brightest = float(array.min()), float(array.max())
    if not math.isfinite(darkest + brightest):
        raise ImageError(f"{name}: holds NaN or infinite values")
    if darkest < -_UNDERSHOOT * brightest:
        raise ImageError(
            f"{name}: the values run from {darkest:g} to {brightest:g}, but black must be 0"
        )


def _has_even_alpha(array: NDArray[Any]) -> bool:
    """Alpha that is the same all over is opaque, or is only a screen grab's padding."""
    if array.dtype == np.uint8 and array.shape[2] == 4 and array.strides[2] == 1:
        words = array.view("<u4")  # alpha is the top byte, and whole words are far quicker to scan
        lowest = words.min() >> 24
        return bool(lowest == 255 or lowest == words.max() >> 24)
    return bool(array[..., -1].min() == array[..., -1].max())


def _lay_over_white(pixels: Pixels, alpha: NDArray[Any], name: str) -> None:
    """In place."""
    _check_values(alpha, name)
    opaque = 1 if alpha.max() <= 1 else white_level(alpha.max(keepdims=True))
    height, width = alpha.shape[:2]
    for rows in bands(width, height):
        opacity = (alpha[rows] / np.float32(opaque)).clip(0, 1)
        pixels[rows] = np.rint(255 - (255 - pixels[rows]) * opacity)
