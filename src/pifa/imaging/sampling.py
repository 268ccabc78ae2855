"""Square RGB crops through windows of any place, size and angle.

A crop's pixel is a weighted sum of taps. Each row takes three passes (place the taps, fetch
them, add them up), so that all but the fetch are vectorised.
"""

import math

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.compiled import CACHE_LINE, kernel, load_word, long_kernel, prefetch

# From so many image pixels for each crop pixel, taps are averaged. Below that, bilinear
# interpolation skips none of the image's pixels.
AVERAGE_FROM = 1.75
_TAP_SPACING = 1.75  # at most so many image pixels from tap to tap, along each axis
_MAX_TAPS = 32  # bounds the time for a huge face
_ROWS_AHEAD = 2  # of the crop: by then, the pixels that were asked for have come from memory
_GOLDEN = (math.sqrt(5) - 1) / 2
# Interpolation has so many steps along each axis, so the weights of a pixel's taps sum to 256.
_SUBPIXELS = 16
_TOTAL_WEIGHT = _SUBPIXELS**2

# Casts. An unsigned index spares Numba's test for a negative one, so that a loop can be vectorised.
single, word, index = np.float32, np.uint32, np.uint64


@long_kernel
def sample(pixels: Pixels, bgr: bool, windows: Floats, size: int) -> Pixels:
    """(n,size,size,3) crops of a `Picture`'s pixels. Beyond the image, its edge repeats."""
    crops = np.empty((len(windows), size, size, 3), np.uint8)
    for i in range(len(windows)):
        a, b = windows[i, 2] / size, windows[i, 3] / size
        corner = (size - 1) / 2
        x, y = windows[i, 0] - corner * (a - b), windows[i, 1] - corner * (a + b)
        _sample_one(pixels, bgr, x, y, a, b, crops[i])
    return crops


@kernel
def _sample_one(
    pixels: Pixels, bgr: bool, x: float, y: float, a: float, b: float, crop: Pixels
) -> None:
    """Pixel (0, 0) of the crop lies at (x, y), and its rows run along (a, b)."""
    (height, width, depth), size, step = pixels.shape, len(crop), math.hypot(a, b)
    averaging, taps = step >= AVERAGE_FROM, 4
    while taps < min(step / _TAP_SPACING, _MAX_TAPS):
        taps *= 2
    along = _lay_out_taps(size, taps, a, b, averaging)
    scratch = np.empty((4, taps * size), word)
    places, weights, red_blue, green = scratch[0], scratch[1], scratch[2], scratch[3]
    weights.fill(_TOTAL_WEIGHT // taps)
    target, right, bottom = crop.reshape(-1), single(width - 1), single(height - 1)
    red_shift, blue_shift = word(16 if bgr else 0), word(0 if bgr else 16)
    # Waiting for memory would take longer than all else. So each row asks for the pixels of a later
    # one, which lie `ahead` of its own, with about one tap for each line of the CPU's cache.
    ahead, taps_a_line = 0, size
    if 1 <= step < width:
        ahead = depth * (int(_ROWS_AHEAD * a) * width - int(_ROWS_AHEAD * b))
        taps_a_line = int(CACHE_LINE / (depth * step)) or 1

    for row in range(size):
        x0, y0 = single(x - b * row), single(y + a * row)
        if averaging:
            for i in range(taps * size):
                column, line = _clamp(x0 + along[0, i], right), _clamp(y0 + along[1, i], bottom)
                places[i] = depth * (np.int32(line) * np.int32(width) + np.int32(column))
        else:
            for i in range(size):
                column, line = _clamp(x0 + along[0, i], right), _clamp(y0 + along[1, i], bottom)
                _place_corners(column, line, width, depth, i, size, places, weights)
        for i in range(0, taps * size, taps_a_line):
            prefetch(pixels, places[index(i)] + ahead)
        _fetch(pixels, places)

        # Red and blue are summed in one word, sixteen bits each. Each sum starts at half of the
        # total weight, so that the final shift rounds.
        for i in range(size):
            red_blue[i], green[i] = 0x00800080, 0x8000
        for tap in range(taps):
            for i in range(size):
                at = index(tap * size + i)
                red_blue[i] += (places[at] & word(0x00FF00FF)) * weights[at]
                green[i] += (places[at] & word(0x0000FF00)) * weights[at]
        for i in range(size):
            at = index(3 * (row * size + i))
            target[at] = red_blue[i] >> word(8) >> red_shift
            target[at + index(1)] = green[i] >> word(16)
            target[at + index(2)] = red_blue[i] >> word(8) >> blue_shift


@kernel
def _lay_out_taps(size: int, taps: int, a: float, b: float, averaging: bool) -> Floats:
    """(2, taps * size): each tap's x and y from the start of a row.

    To low-pass, the taps lie on a golden-ratio lattice over the crop's pixel. No two share a row
    or a column, so a few remove stripes that a square grid would turn into false patterns.
    """
    along = np.empty((2, taps * size), single)
    for tap in range(taps):
        rank = tap - (taps - 1) / 2 if averaging else 0.0
        u, v = rank / taps, rank * _GOLDEN - np.rint(rank * _GOLDEN)
        rounding = 0.5 if averaging else 0.5 / _SUBPIXELS
        for i in range(size):
            along[0, index(tap * size + i)] = a * (u + i) - b * v + rounding
            along[1, index(tap * size + i)] = b * (u + i) + a * v + rounding
    return along


@kernel
def _clamp(value: np.float32, last: np.float32) -> np.float32:
    """The value, limited to the range from 0 to `last`. NaN becomes 0."""
    value = value if value > single(0) else single(0)
    return value if value < last else last


@kernel
def _place_corners(
    x: np.float32,
    y: np.float32,
    width: int,
    depth: int,
    i: int,
    size: int,
    places: Integers,
    weights: Integers,
) -> None:
    """The four taps of bilinear interpolation, among pixels of `depth` bytes."""
    first = depth * (np.int32(y) * np.int32(width) + np.int32(x))
    across = np.int32(x * single(_SUBPIXELS)) & (_SUBPIXELS - 1)
    down = np.int32(y * single(_SUBPIXELS)) & (_SUBPIXELS - 1)
    for tap in range(4):
        at, is_right, is_below = index(tap * size + i), tap % 2, tap // 2
        places[at] = first + depth * (is_right + is_below * width)
        x_weight = across if is_right else _SUBPIXELS - across
        weights[at] = x_weight * (down if is_below else _SUBPIXELS - down)


@kernel
def _fetch(pixels: Pixels, places: Integers) -> None:
    """Replace each byte offset with the pixel there, in a word's low three bytes."""
    # A word may be a byte longer than a pixel, so the last pixel is put together by hand. It also
    # stands in for any place beyond it: no window can make this read outside the image.
    last = pixels.size - 3
    last_pixel = pixels[-1, -1, 0] + 256 * pixels[-1, -1, 1] + 65536 * pixels[-1, -1, 2]
    for i in range(len(places)):
        places[i] = load_word(pixels, places[i]) if places[i] < last else last_pixel
