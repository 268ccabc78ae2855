"""Histograms of oriented gradients round landmarks (PIFA, Eq. 9).

A site's 32 values are 2 x 2 cells of 8 signed directions. They come from an integral image whose
64-bit words each hold four 16-bit sums: carries between the sums cancel in any box's total.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels, require
from pifa.cascade.regressor import Estimate
from pifa.cascade.upright import upright_crops
from pifa.compiled import kernel, long_kernel
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import check_crop
from pifa.imaging.picture import Picture

VALUES = 32
UNIT = 400.0
"""The length of one site's vector of bytes."""
MAX_CELL = 8  # 4 taps x 8 x 8 pixels x 255 is the most that 16 bits hold
_SITE_TAPS = 16  # each pixel of a cell is counted by 4 taps, and a site has 4 cells
_NOISE_GRADIENT = 3.0  # added for each pixel, so that a flat patch's noise is not normalised up
_ROTATION_VALUES = 6  # the line of sight, and its squares
_LEVELS_PER_DEVIATION = 40  # a byte then holds a coefficient to three standard deviations
_LANE = 16  # the bits of each of a word's four sums

# Casts. An unsigned index spares Numba's test for a negative one, so that a loop can be vectorised.
single, wide = np.float32, np.uint64


class Hog(NamedTuple):
    """The features of some tracked points, in a crop of the upright face."""

    sites: Integers
    """The tracked points that are described."""
    size: int
    zoom: float
    """The crop's side in pixels, and as a multiple of the face's."""
    cell: int
    """A cell's side in the crop's pixels."""
    hidden_below: float
    """A site that faces the camera less than this gives zeros."""
    state: bool
    """Whether the estimate's rotation and coefficients follow, for a mapping to learn a prior."""

    def __call__(self, picture: Picture, estimate: Estimate) -> Pixels:
        return _describe(
            picture.pixels,
            picture.bgr,
            estimate.state.rotation,
            estimate.state.coefficients,
            estimate.points,
            estimate.facing,
            self.sites,
            self.size,
            self.zoom,
            self.cell,
            self.hidden_below,
            self.state,
        )

    def owners(self, model: ShapeModel) -> Integers:
        """(D,): the tracked point that each feature belongs to, or -1."""
        shared = self.state * (_ROTATION_VALUES + model.modes)
        return np.append(np.repeat(self.sites, VALUES), np.full(shared, -1))

    def check(self, model: ShapeModel) -> None:
        check_crop(self.size, self.zoom)
        require("sites", self.sites, np.int64, (None,), below=model.tracked)
        if not 1 <= self.cell <= MAX_CELL:
            raise ValueError(f"a layer's cell, {self.cell}, is out of range")


@long_kernel
def _describe(
    pixels: Pixels,
    bgr: bool,
    rotation: Floats,
    coefficients: Floats,
    points: Floats,
    facing: Floats,
    sites: Integers,
    size: int,
    zoom: float,
    cell: int,
    hidden_below: float,
    with_state: bool,
) -> Pixels:
    windows, crops = upright_crops(pixels, bgr, rotation, points, zoom, size)
    described = VALUES * len(sites)
    length = described + with_state * (_ROTATION_VALUES + coefficients.shape[1])
    features = np.zeros((len(points), length), np.uint8)
    sums, counts = np.empty((size + 1, size + 1, 2), wide), np.empty(VALUES // 4, wide)
    for face in range(len(points)):
        _integrate(crops[face], sums)
        a, b = windows[face, 2], windows[face, 3]
        for i, site in enumerate(sites):
            if facing[face, site] >= hidden_below:
                x = points[face, site, 0] - windows[face, 0]
                y = points[face, site, 1] - windows[face, 1]
                u, v = (a * x + b * y) / (a * a + b * b), (a * y - b * x) / (a * a + b * b)
                _count_cells(sums, size * (u + 0.5), size * (v + 0.5), cell, counts)
                _normalize(counts.view(np.uint16), cell, features[face, VALUES * i :])
        if with_state:
            _encode_state(rotation[face], coefficients[face], features[face, described:])
    return features


@kernel
def _integrate(crop: Pixels, sums: Integers) -> None:
    """Fill `sums` (S+1,S+1,2) with the gradient above and left of each pixel's corner."""
    size = len(crop)
    grey, flat = np.empty(size * size, np.int32), crop.reshape(-1)
    for i in range(size * size):
        grey[i] = flat[wide(3 * i)] + 2 * flat[wide(3 * i + 1)] + flat[wide(3 * i + 2)]
    axes, diagonals = np.zeros(size, wide), np.zeros(size, wide)
    sums[0].fill(0)
    for row in range(size):
        up, here = grey[max(row - 1, 0) * size :], grey[row * size :]
        down = grey[min(row + 1, size - 1) * size :]
        for i in range(size - 2):
            # A gradient is split into a step along an axis and one along a diagonal, which needs
            # no angle. Each step is shifted into its direction's lane. 45 / 32 is the root of 2.
            x = (here[wide(i + 2)] - here[wide(i)]) >> 2
            y = (down[wide(i + 1)] - up[wide(i + 1)]) >> 2
            longer, shorter = max(abs(x), abs(y)), min(abs(x), abs(y))
            axis = (1 if x < 0 else 0) if abs(x) > abs(y) else (3 if y < 0 else 2)
            diagonal = (1 if x < 0 else 0) + (2 if y < 0 else 0)
            axes[wide(i + 1)] = wide(longer - shorter) << wide(_LANE * axis)
            diagonals[wide(i + 1)] = wide(min(shorter * 45 >> 5, 255)) << wide(_LANE * diagonal)
        above, below = sums[row], sums[row + 1]
        axis_sum = diagonal_sum = below[0, 0] = below[0, 1] = wide(0)
        for i in range(size):
            axis_sum, diagonal_sum = axis_sum + axes[i], diagonal_sum + diagonals[i]
            below[wide(i + 1), 0] = above[wide(i + 1), 0] + axis_sum
            below[wide(i + 1), 1] = above[wide(i + 1), 1] + diagonal_sum


@kernel
def _half_pixels(position: float, size: int) -> tuple[np.uint64, np.uint64]:
    """The two corners, often the same, whose mean is nearest to a position. NaN gives 0."""
    halves = int(min(2 * position + 0.5, 2 * size)) if position > 0 else 0
    return wide(halves // 2), wide((halves + 1) // 2)


@kernel
def _count_cells(sums: Integers, x: float, y: float, cell: int, counts: Integers) -> None:
    """The words of the four cells that meet at (x, y), counted from the crop's corner."""
    counts.fill(0)
    for row in range(3):
        top, bottom = _half_pixels(y + (row - 1) * cell, len(sums) - 1)
        for column in range(3):
            left, right = _half_pixels(x + (column - 1) * cell, len(sums) - 1)
            for word in range(2):
                corner = sums[top, left, word] + sums[top, right, word]
                corner += sums[bottom, left, word] + sums[bottom, right, word]
                for down in range(max(row - 1, 0), min(row + 1, 2)):
                    for across in range(max(column - 1, 0), min(column + 1, 2)):
                        adds = (row - down) == (column - across)
                        counts[4 * down + 2 * across + word] += corner if adds else -corner


@kernel
def _normalize(counts: Integers, cell: int, features: Pixels) -> None:
    """Write the square roots of the counts' shares, whose length is `UNIT` at any contrast."""
    total = 0
    for i in range(len(counts)):
        total += counts[i]
    gain = single(UNIT * UNIT / (total + _NOISE_GRADIENT * _SITE_TAPS * cell * cell))
    for i in range(len(counts)):
        features[i] = np.int32(np.minimum(np.sqrt(gain * single(counts[i])), single(255)))


@kernel
def _encode_state(rotation: Floats, coefficients: Floats, features: Pixels) -> None:
    """Write the rotation and the coefficients as bytes, with zero at 128."""
    for axis in range(3):
        # The line of sight in the head's axes, which roll does not change, and its squares.
        features[axis] = 128 + 127 * rotation[2, axis]
        features[3 + axis] = 255 * rotation[2, axis] ** 2
    for mode in range(len(coefficients)):
        level = 128.5 + _LEVELS_PER_DEVIATION * coefficients[mode]
        features[_ROTATION_VALUES + mode] = min(max(level, 0), 255)
