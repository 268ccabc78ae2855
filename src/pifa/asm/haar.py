"""Haar-like features: differences of two rectangles' means, in grey, colour or a gradient.

A crop's integral images give planes of those means, for every place and two sizes. A feature is
then two lookups, and is evaluated for a whole search area at once.
"""

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.compiled import kernel, long_kernel
from pifa.imaging.contrast import standardize
from pifa.imaging.sampling import sample

_CHANNELS, _RECTANGLES = 6, (2, 4)
PLANES = _CHANNELS * len(_RECTANGLES)
REACH = 8
"""Pixels that the search goes from a point, and that a patch does from its own middle."""
SPAN, REGION = 2 * REACH + 1, 4 * REACH
"""The side of a search area, and of all that its patches cover."""
EMPTY = PLANES * REGION * REGION
"""A place in a region that holds zeros, for features of one rectangle."""
AREA = (SPAN - 1) * REGION + SPAN

wide = np.uint64


@long_kernel
def planes_of(pixels: Pixels, bgr: bool, window: Floats, size: int, flipped: bool) -> Pixels:
    """(PLANES,size,size) means of the rectangles round each pixel's top left corner."""
    crops = sample(pixels, bgr, window.reshape(1, 4), size)
    standardize(crops)
    channels = _channels(crops[0], flipped)
    planes = np.zeros((PLANES, size, size), np.uint8)
    sums = np.zeros((size + 1, size + 1), np.int32)
    for channel in range(_CHANNELS):
        for y in range(size):
            along = 0
            for x in range(size):
                along += channels[channel, y, x]
                sums[wide(y + 1), wide(x + 1)] = sums[y, wide(x + 1)] + along
        for kind, side in enumerate(_RECTANGLES):
            share = np.float32(1 / side**2)
            for y in range(size - side + 1):
                top, bottom = sums[y], sums[y + side]
                means = planes[kind * _CHANNELS + channel, y + side // 2, side // 2 :]
                for x in range(size - side + 1):
                    total = np.int32(
                        bottom[wide(x + side)] - bottom[x] - top[wide(x + side)] + top[x]
                    )
                    mean = share * np.float32(total)
                    # A gradient's root, so that faint edges count too.
                    means[x] = np.int32(np.sqrt(mean * np.float32(255)) if channel > 1 else mean)
    return planes


@kernel
def _channels(crop: Pixels, flipped: bool) -> Pixels:
    """Grey, redness, and the gradient across, down and along both diagonals."""
    size = len(crop)
    channels = np.zeros((_CHANNELS, size, size), np.uint8)
    for y in range(size):
        for x in range(size):
            at = wide(size - 1 - x if flipped else x)
            red, green, blue = np.int32(crop[y, at, 0]), np.int32(crop[y, at, 1]), crop[y, at, 2]
            channels[0, y, x] = (red + 2 * green + blue) >> 2
            channels[1, y, x] = min(max(96 + 2 * int(red - green), 0), 255)
    for y in range(1, size - 1):
        up, here, down = channels[0, y - 1], channels[0, y], channels[0, y + 1]
        for x in range(size - 2):
            at = wide(x + 1)
            across = int(np.int32(here[wide(x + 2)]) - np.int32(here[x]))
            along = int(np.int32(down[at]) - np.int32(up[at]))
            both = min(min(abs(across), abs(along)) * 45 >> 5, 255)
            channels[2, y, at] = max(abs(across) - abs(along), 0)
            channels[3, y, at] = max(abs(along) - abs(across), 0)
            channels[4, y, at] = both if (across > 0) == (along > 0) else 0
            channels[5, y, at] = 0 if (across > 0) == (along > 0) else both
    return channels


@kernel
def region_corner(position: float, size: int) -> int:
    """Where the region round a position starts, kept inside the planes. NaN gives 0."""
    start = position + 0.5 - REGION // 2
    return int(min(start, size - REGION)) if start > 0 else 0


@kernel
def copy_region(planes: Pixels, left: int, top: int, region: Pixels) -> None:
    """Side by side in a flat array, each feature's values over the search area are one run."""
    for plane in range(PLANES):
        for y in range(REGION):
            row, first = planes[plane, top + y, left:], (plane * REGION + y) * REGION
            for x in range(min(REGION, len(row))):
                region[wide(first + x)] = row[x]


@kernel
def add_votes(region: Pixels, stumps: Integers, votes: Integers) -> None:
    """Sum (W,4) stumps, each two places, a threshold and a vote, over the search area."""
    votes.fill(0)
    for stump in range(len(stumps)):
        first, second = region[stumps[stump, 0] :], region[stumps[stump, 1] :]
        threshold, vote = stumps[stump, 2], stumps[stump, 3]
        for i in range(len(votes)):
            passed = np.int16(np.int16(first[i]) - np.int16(second[i])) > threshold
            votes[i] += vote if passed else np.int16(0)
