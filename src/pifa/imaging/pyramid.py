"""An image at sizes an octave apart."""

from collections.abc import Iterator

import numpy as np

from pifa.arrays import Pixels
from pifa.compiled import CACHE_LINE, kernel, long_kernel, prefetch, small_kernel
from pifa.imaging.picture import Picture

_ROWS_AHEAD = 2  # of the half: by then, the pixels that were asked for have come from memory


def octaves(picture: Picture, scale: float, until: int) -> Iterator[tuple[Pixels, float]]:
    """RGB levels with their scales, from `scale` down to a shorter side of `until` or less."""
    # Halving is much faster than resizing, so it takes the image as far as it can.
    reached = 1.0
    while reached >= 2 * scale:
        picture = Picture.of(halve(picture.pixels, picture.bgr))
        reached /= 2
    level = picture.pixels
    if level.size and (reached != scale or picture.bgr or picture.is_padded):
        level = _resize(picture, scale / reached)
    while level.size:
        yield (level := Picture.of(level).pixels), scale
        if min(level.shape[:2]) <= until:
            return
        level, scale = _halve_level(level), scale / 2


def _resize(picture: Picture, factor: float) -> Pixels:
    from PIL import Image

    height, width = (int(side * factor) for side in picture.pixels.shape[:2])
    if not height * width:
        return np.empty((0, 0, 3), np.uint8)
    # Take only as much of the image as whole pixels cover, so that the factor is exact.
    right, bottom = np.minimum((width / factor, height / factor), picture.pixels.shape[1::-1])
    image = picture.to_pil()
    resized = image.resize((width, height), Image.Resampling.HAMMING, (0, 0, right, bottom))
    return np.asarray(resized)


@long_kernel
def halve(pixels: Pixels, bgr: bool) -> Pixels:
    """RGB means of 2x2 blocks. An odd last row or column is dropped."""
    height, width, depth = pixels.shape[0] // 2, pixels.shape[1] // 2, pixels.shape[2]
    rows = pixels.reshape(pixels.shape[0], depth * pixels.shape[1])
    half = np.empty((height, width, 3), np.uint8)
    half_rows, index = half.reshape(height, 3 * width), np.uint64
    means = np.empty(2 * depth * width, np.uint8)
    for row in range(height):
        for at in range(0, 2 * rows.shape[1], CACHE_LINE):
            prefetch(rows, 2 * (row + _ROWS_AHEAD) * rows.shape[1] + at)
        # Taking the mean at every byte, though half are dropped, lets the compiler vectorise.
        top, bottom = rows[2 * row], rows[2 * row + 1]
        for at in range(2 * depth * width - depth):
            here, beside = index(at), index(at + depth)
            means[here] = (
                2 + np.int16(top[here]) + top[beside] + bottom[here] + bottom[beside]
            ) >> 2
        # Spelling out both steps lets the compiler make a faster loop for each.
        if depth == 4:
            _pick(means, 8, bgr, half_rows[row])
        else:
            _pick(means, 6, bgr, half_rows[row])
    return half


@kernel
def _pick(means: Pixels, step: int, bgr: bool, row: Pixels) -> None:
    """Fill a row of RGB bytes with the pixels that lie `step` bytes apart."""
    index = np.uint64
    red, blue = index(2 if bgr else 0), index(0 if bgr else 2)
    for column in range(len(row) // 3):
        source, target = index(step * column), index(3 * column)
        row[target] = means[source + red]
        row[target + index(1)] = means[source + index(1)]
        row[target + index(2)] = means[source + blue]


@small_kernel
def _halve_level(level: Pixels) -> Pixels:
    """`halve` without giving up the GIL, which most levels are too small to be worth."""
    return halve(level, False)
