"""Hide boxes in an array, by throwing their detail away.

A Gaussian blur only weakens detail, so sharpening can bring it back. Here all that is left of a box
is the mean colour of a few cells. `mosaic` shows those cells, and `blur` blends them.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pifa.arrays import Floats
from pifa.blurring.settings import Style

_CELLS = 5  # along a box's longer side. The face itself then spans two or three
_BLEND = 0.6  # the sigma with which `blur` blends them, in cells


class _Blend(NamedTuple):
    to_cells: Floats
    """(cells,pixels): takes each cell's mean."""
    from_cells: Floats
    """(pixels,cells): spreads the means out again."""


class _Axis(NamedTuple):
    """A box's rows or columns."""

    pixels: slice
    blend: _Blend


def cover(values: NDArray[Any], boxes: Floats, style: Style, black: ArrayLike = 0) -> None:
    """Hide (n,4) boxes in (H,W) or (H,W,C) values, in place.

    The boxes are in shares of the width and the height, so they suit planes of any resolution.
    """
    height, width = values.shape[:2]
    for left, top, right, bottom in (boxes * (width, height, width, height)).tolist():
        cell = max(right - left, bottom - top) / _CELLS
        rows = _axis(top, bottom, height, cell, style)
        columns = _axis(left, right, width, cell, style)
        if not (rows and columns):
            continue
        patch = np.atleast_3d(values[rows.pixels, columns.pixels])
        if style == "fill":
            patch[:] = black
            continue
        # Rows are mixed first and last. That is most of the work, and takes all channels at once.
        exact: Floats = patch.astype(np.float32 if values.dtype == np.uint8 else np.float64)
        strips = rows.blend.to_cells @ exact.reshape(len(patch), -1)
        means = columns.blend.to_cells @ strips.reshape(len(strips), *patch.shape[1:])
        strips = (columns.blend.from_cells @ means).reshape(strips.shape)
        hidden = (rows.blend.from_cells @ strips).reshape(patch.shape)
        patch[:] = hidden if values.dtype.kind == "f" else np.rint(hidden, out=hidden)


def _axis(start: float, end: float, length: int, cell: float, style: Style) -> _Axis | None:
    """None if the box lies outside. One that the image's edge cuts has fewer cells, not smaller."""
    first, stop = max(math.floor(start), 0), min(math.ceil(end), length)
    if stop <= first or end <= start:
        return None
    pixels = stop - first
    cells = min(max(round((min(end, length) - max(start, 0)) / cell), 1), pixels)
    return _Axis(slice(first, stop), _blend(pixels, cells, style))


@lru_cache(maxsize=256)  # the same sizes recur in a crowd, and from frame to frame
def _blend(pixels: int, cells: int, style: Style) -> _Blend:
    # From each cell's centre to each pixel's, in cells.
    places = (np.arange(pixels) + 0.5) * cells / pixels
    distances = places[:, None] - (np.arange(cells) + 0.5)
    is_within = places.astype(int)[:, None] == np.arange(cells)
    weights = np.exp(-0.5 * (distances / _BLEND) ** 2) if style == "blur" else is_within
    return _Blend(
        to_cells=(is_within / is_within.sum(axis=0)).T.astype(np.float32),
        from_cells=(weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
    )
