"""A turned square of a photo, without the false patterns that plain interpolation leaves.

Points are complex numbers. The photo is low-passed round the square first, and then sampled.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pifa.arrays import Pixels
from pifa.compiled import kernel, long_kernel
from pifa.imaging.picture import Picture
from pifa.imaging.pyramid import halve
from pifa.imaging.sampling import AVERAGE_FROM, sample

# Steps are in pixels of the photo for each of the crop. Halving is the quicker filter, but the
# poorer one, so it leaves the last octave or two to the other.
_HALVE_FROM = 2 * AVERAGE_FROM
_BESIDE_AVERAGING = 0.75  # the filter is this much narrower where the sampler low-passes too
_FILTER_REACH = 2  # of the cubic, in steps
_WEIGHT_BITS = 6  # so that a weighted sum of bytes fits 16 bits


class _Span(NamedTuple):
    """Some of a photo's rows or columns, and how many more are added beyond its edges."""

    inside: slice
    overhang: tuple[int, int]

    @classmethod
    def round(cls, middle: float, reach: float, length: int) -> "_Span":
        first, end = math.floor(middle - reach), math.ceil(middle + reach) + 1
        before, after = min(max(-first, 0), length), min(max(end - length, 0), length)
        # What is mirrored may lie outside the window.
        first, end = min(first, length - 1 - after), max(end, before + 1)
        return cls(slice(max(first, 0), min(end, length)), (before, after))

    @property
    def start(self) -> int:
        return int(self.inside.start) - self.overhang[0]


def resample(picture: Picture, centre: complex, edge: complex, size: int, reflects: bool) -> Pixels:
    """(size,size,3) RGB. `edge` is the vector along the square's top edge.

    Beyond its edges the photo is mirrored if it `reflects`, and otherwise black.
    """
    step = abs(edge) / size
    reach = (abs(edge.real) + abs(edge.imag)) / 2 + _FILTER_REACH * step + 1
    part, corner = _surroundings(picture, centre, reach, reflects)
    centre -= corner
    while step >= _HALVE_FROM and min(part.pixels.shape[:2]) > 1:
        part = Picture.of(halve(part.pixels, part.bgr))
        centre, edge, step = (centre - 0.5 - 0.5j) / 2, edge / 2, step / 2
    width = step if step < AVERAGE_FROM else _BESIDE_AVERAGING * min(step, _HALVE_FROM)
    if width > 1:
        part = Picture.of(_convolve(part.pixels, _cubic_weights(width)), part.bgr)
    window = np.array([[centre.real, centre.imag, edge.real, edge.imag]])
    square: Pixels = sample(part.pixels, part.bgr, window, size)[0]
    return square


def _surroundings(
    picture: Picture, centre: complex, reach: float, reflects: bool
) -> tuple[Picture, complex]:
    """All within `reach`, with the photo's overhang, and where that starts."""
    height, width, _ = picture.pixels.shape
    rows, columns = _Span.round(centre.imag, reach, height), _Span.round(centre.real, reach, width)
    part = picture.pixels[rows.inside, columns.inside]
    if any(rows.overhang + columns.overhang):
        mode: Any = "reflect" if reflects else "constant"
        part = np.pad(part, [rows.overhang, columns.overhang, (0, 0)], mode)
    return Picture.of(np.ascontiguousarray(part), picture.bgr), complex(columns.start, rows.start)


def _cubic_weights(width: float) -> NDArray[np.int16]:
    """The Catmull-Rom spline, stretched to `width`: from its middle outwards, pixel by pixel."""
    places = [tap / width for tap in range(1, math.ceil(_FILTER_REACH * width))]
    heights = [
        1.5 * x**3 - 2.5 * x**2 + 1 if x < 1 else -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2
        for x in places
    ]
    scale = 2**_WEIGHT_BITS / (1 + 2 * sum(heights))
    sides = [round(scale * height) for height in heights]
    return np.array([2**_WEIGHT_BITS - 2 * sum(sides), *sides], np.int16)


@long_kernel
def _convolve(pixels: Pixels, weights: NDArray[np.int16]) -> Pixels:
    """Down and then across, with a symmetric filter. Beyond the pixels, their edge repeats."""
    height, width, depth = pixels.shape
    length, margin = width * depth, len(weights) * depth
    filtered = np.empty((height, width, depth), np.uint8)
    sources, targets = pixels.reshape(height, length), filtered.reshape(height, length)
    sums, line = np.empty(length, np.int16), np.empty(length + 2 * margin, np.uint8)
    for row in range(height):
        _start_sums(sums, weights[0], sources[row])
        for tap in range(1, len(weights)):
            above, below = max(row - tap, 0), min(row + tap, height - 1)
            _add_pair(sums, weights[tap], sources[above], sources[below])
        _to_bytes(sums, line[margin:])
        for at in range(margin):
            line[margin - 1 - at] = line[margin - 1 - at + depth]
            line[margin + length + at] = line[margin + length + at - depth]

        _start_sums(sums, weights[0], line[margin:])
        for tap in range(1, len(weights)):
            left, right = margin - tap * depth, margin + tap * depth
            _add_pair(sums, weights[tap], line[left:], line[right:])
        _to_bytes(sums, targets[row])
    return filtered


@kernel
def _start_sums(sums: NDArray[np.int16], weight: np.int16, values: Pixels) -> None:
    for at in range(len(sums)):
        sums[at] = weight * values[at] + 2 ** (_WEIGHT_BITS - 1)  # so that the shift rounds


@kernel
def _add_pair(sums: NDArray[np.int16], weight: np.int16, first: Pixels, second: Pixels) -> None:
    for at in range(len(sums)):
        sums[at] += weight * (np.int16(first[at]) + second[at])


@kernel
def _to_bytes(sums: NDArray[np.int16], values: Pixels) -> None:
    for at in range(len(sums)):
        values[at] = min(max(sums[at] >> _WEIGHT_BITS, 0), 255)
