"""One brightness and contrast for every crop, so that a network need not learn them all."""

import math

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.compiled import kernel, long_kernel
from pifa.imaging.sampling import sample

GREY = 128
DEVIATION = 44.0
"""About three of them fit on either side of grey."""
MARGIN_PARTS = 5
"""A fifth of the crop on each side is mostly background."""
VARIANCE_FLOOR = 25.0
"""Keeps a flat crop's noise from being blown up."""


@long_kernel
def standard_crops(pixels: Pixels, bgr: bool, windows: Floats, size: int) -> Pixels:
    """As `sample` gives them, and then standardized: what a network sees."""
    crops = sample(pixels, bgr, windows, size)
    standardize(crops)
    return crops


@kernel
def standardize(crops: Pixels) -> None:
    """Give the middle of each (n,S,S,3) crop, where the face is, a fixed mean and deviation."""
    size = crops.shape[1]
    margin = size // MARGIN_PARTS
    count = 3 * (size - 2 * margin) ** 2
    for i in range(len(crops)):
        flat = crops[i].reshape(-1)
        total = squares = np.int64(0)
        for row in range(margin, size - margin):
            first = 3 * (row * size + margin)
            for at in range(np.uint64(first), np.uint64(first + 3 * (size - 2 * margin))):
                total += np.int32(flat[at])
                squares += np.int32(flat[at]) * np.int32(flat[at])
        mean = total / count
        gain = DEVIATION / math.sqrt(squares / count - mean * mean + VARIANCE_FLOOR)
        factor, offset = np.float32(gain), np.float32(GREY + 0.5 - gain * mean)
        for at in range(len(flat)):
            flat[at] = min(max(np.int32(flat[at] * factor + offset), np.int32(0)), np.int32(255))
