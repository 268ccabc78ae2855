"""Haar-like features: differences of two rectangles' means, in grey, colour or a gradient.

A crop's integral images give planes of those means, for every place and two sizes. A feature is
then two lookups, and is evaluated for a whole search area at once.
"""

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.compiled import kernel, long_kernel
from pifa.imaging.contrast import standardize
from pifa.imaging.sampling import sample

# Grey, redness, and the gradient across, down and along both diagonals.
_GREY, _REDNESS, _ACROSS, _DOWN, _FALLING, _RISING, _CHANNELS = range(7)
_RECTANGLES = 2, 4  # their sides in pixels
_NO_REDNESS = 96  # the level of a grey pixel: under the middle, as skin is redder than that
PLANES = _CHANNELS * len(_RECTANGLES)
REACH = 8
"""How far the search goes from a point, and how far a patch extends from its middle, in pixels."""
SPAN, REGION = 2 * REACH + 1, 4 * REACH
"""The side of a search area, and of all that its patches cover."""
EMPTY = PLANES * REGION * REGION
"""A place in a region that holds zeros, for features of one rectangle."""
AREA = (SPAN - 1) * REGION + SPAN
"""The run of a flat region from a search area's first place to its last."""
FIRST, SECOND, THRESHOLD, VOTE = range(4)
"""A stump's columns. It votes if its first place's value exceeds its second's by the threshold."""

# A cast. An unsigned index spares Numba's test for a negative one, so a loop can be vectorised.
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
                    # Gradients are stored as square roots, so that faint edges count too.
                    root = np.sqrt(mean * np.float32(255))
                    means[x] = np.int32(root if channel >= _ACROSS else mean)
    return planes


def plane_axes(window: Floats, size: int, flipped: bool) -> tuple[Floats, Floats]:
    """(2,2) matrices that take a step in the image to one in a window's planes, and back."""
    a, b, across = window[2] / size, window[3] / size, -1 if flipped else 1
    back = np.array([[across * a, across * b], [-b, a]])
    return back.T / (a * a + b * b), back


@kernel
def _channels(crop: Pixels, flipped: bool) -> Pixels:
    """(_CHANNELS,size,size) images of a crop, or of its mirror image."""
    size = len(crop)
    channels = np.zeros((_CHANNELS, size, size), np.uint8)
    for y in range(size):
        for x in range(size):
            at = wide(size - 1 - x if flipped else x)
            red, green, blue = np.int32(crop[y, at, 0]), np.int32(crop[y, at, 1]), crop[y, at, 2]
            channels[_GREY, y, x] = (red + 2 * green + blue) >> 2
            channels[_REDNESS, y, x] = min(max(_NO_REDNESS + 2 * int(red - green), 0), 255)
    for y in range(1, size - 1):
        up, here, down = channels[_GREY, y - 1], channels[_GREY, y], channels[_GREY, y + 1]
        for x in range(size - 2):
            at = wide(x + 1)
            across = int(np.int32(here[wide(x + 2)]) - np.int32(here[x]))
            along = int(np.int32(down[at]) - np.int32(up[at]))
            # The part that both directions share lies along a diagonal. 45 / 32 is the root of 2.
            both = min(min(abs(across), abs(along)) * 45 >> 5, 255)
            channels[_ACROSS, y, at] = max(abs(across) - abs(along), 0)
            channels[_DOWN, y, at] = max(abs(along) - abs(across), 0)
            channels[_FALLING, y, at] = both if (across > 0) == (along > 0) else 0
            channels[_RISING, y, at] = 0 if (across > 0) == (along > 0) else both
    return channels


@kernel
def region_corner(position: float, size: int) -> int:
    """Where the region round a position starts, kept inside the planes. NaN gives 0."""
    start = position + 0.5 - REGION // 2
    return int(min(start, size - REGION)) if start > 0 else 0


@kernel
def copy_region(planes: Pixels, left: int, top: int, region: Pixels) -> None:
    """Copy a region of all planes into a flat array, where a search area is one run of values."""
    for plane in range(PLANES):
        for y in range(REGION):
            row, first = planes[plane, top + y, left:], (plane * REGION + y) * REGION
            for x in range(min(REGION, len(row))):
                region[wide(first + x)] = row[x]


@kernel
def add_votes(region: Pixels, stumps: Integers, votes: Integers) -> None:
    """Write the sum of (W,4) stumps' votes at each place of the search area into `votes`."""
    votes.fill(0)
    for stump in range(len(stumps)):
        first, second = region[stumps[stump, FIRST] :], region[stumps[stump, SECOND] :]
        threshold, vote = stumps[stump, THRESHOLD], stumps[stump, VOTE]
        for i in range(len(votes)):
            passed = np.int16(np.int16(first[i]) - np.int16(second[i])) > threshold
            votes[i] += vote if passed else np.int16(0)
