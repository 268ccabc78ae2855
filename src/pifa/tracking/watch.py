"""Where to search a frame for new faces, at a bounded cost.

A face that was not there at the last search has changed the picture. So a coarse grid of brightness
is compared with how each of its cells looked when it was last searched.
"""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.compiled import kernel
from pifa.imaging.picture import Picture

_CHANGES_EVERY = 3  # frames. Even while all of the picture moves, two of three are not searched
_WHOLE_EVERY = 1.0  # seconds. This finds a face that came too gently to count as a change

_CELLS_PER_FACE = 2  # along each side of the smallest face
_TAPS = 4  # pixels that are read along each side of a cell
_GREEN = 1  # it stands for the brightness, in either order of the channels
# A cell has changed if it differs by this share of the grid's standard deviation, and by more than
# a camera's noise does, in grey levels.
_CHANGE_PER_CONTRAST, _NOISE = 0.2, 4.0
_CHANGED_OF_FOUR = 3  # a face changes a block of 2 x 2 cells, and a swaying outline only a line
_CONTEXT = 0.25  # of a change's longer side is searched round it, as a face may only overlap it


class Region(NamedTuple):
    """A rectangle of a frame, in pixels."""

    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def square(centre: complex, side: float) -> "Region":
        x, y, half = centre.real, centre.imag, side / 2
        return Region(x - half, y - half, x + half, y + half)

    @staticmethod
    def round_all(regions: list["Region"]) -> "Region":
        lefts, tops, rights, bottoms = zip(*regions, strict=True)
        return Region(min(lefts), min(tops), max(rights), max(bottoms))

    def slices(self, unit: int = 1) -> tuple[slice, slice]:
        """Its rows and columns in an array whose entries are `unit` pixels apart."""
        left, top, right, bottom = (max(round(edge / unit), 0) for edge in self)
        return slice(top, bottom), slice(left, right)


class Watch:
    """Watches one shot, from a frame that was searched whole."""

    def __init__(self, picture: Picture, time: float, min_face: float) -> None:
        self._cell = math.ceil(min_face / _CELLS_PER_FACE)
        self._as_searched = _brightness(picture.pixels, self._cell)
        self._began, self._frames_since_search = time, 0

    def is_stale(self, time: float) -> bool:
        """Whether it is time to search a whole frame again."""
        return time - self._began >= _WHOLE_EVERY

    def changed_region(self, picture: Picture, heads: list[Region]) -> Region | None:
        """What to search in the next frame, if anything. Changes on known heads do not count."""
        self._frames_since_search += 1
        if self._frames_since_search < _CHANGES_EVERY:
            return None
        now = _brightness(picture.pixels, self._cell)
        for head in heads:
            cells = head.slices(self._cell)
            now[cells] = self._as_searched[cells]
        left, top, right, bottom = (self._cell * i for i in _changed_cells(self._as_searched, now))
        if right <= left:
            return None
        margin = _CONTEXT * max(right - left, bottom - top) + _CELLS_PER_FACE * self._cell
        region = Region(left - margin, top - margin, right + margin, bottom + margin)
        cells = Region(left, top, right, bottom).slices(self._cell)
        self._as_searched[cells], self._frames_since_search = now[cells], 0
        return region


@kernel
def _brightness(pixels: Pixels, cell: int) -> Floats:
    """The mean of a few pixels in each whole cell."""
    grid = np.empty((pixels.shape[0] // cell, pixels.shape[1] // cell))
    taps = (2 * np.arange(_TAPS) + 1) * cell // (2 * _TAPS)
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            total = 0
            for down in range(_TAPS):
                y = np.uint64(row * cell + taps[down])
                for across in range(_TAPS):
                    total += pixels[y, np.uint64(column * cell + taps[across]), _GREEN]
            grid[row, column] = total / _TAPS**2
    return grid


@kernel
def _changed_cells(before: Floats, now: Floats) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of all the blocks that changed. With none, right <= left."""
    rows, columns = now.shape
    left, top, right, bottom = columns, rows, 0, 0
    least = max(_CHANGE_PER_CONTRAST * before.std(), _NOISE) if before.size else _NOISE
    for row in range(rows - 1):
        for column in range(columns - 1):
            changed = 0
            for y in range(row, row + 2):
                for x in range(column, column + 2):
                    changed += abs(now[y, x] - before[y, x]) > least
            if changed >= _CHANGED_OF_FOUR:
                left, right = min(left, column), max(right, column + 2)
                top, bottom = min(top, row), max(bottom, row + 2)
    return left, top, right, bottom
