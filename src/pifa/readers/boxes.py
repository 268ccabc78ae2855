"""Face boxes from lists, tuples or arrays."""

import math
from operator import length_hint

import numpy as np
from numpy.typing import ArrayLike

from pifa.arrays import Floats
from pifa.errors import BoxError

MAX_BOXES, MAX_COORDINATE = 100_000, 1e7

_LEAST_SIDE = 1e-3  # pixels: a thinner box counts as empty
_FORM = "boxes must be rows of four numbers, [(x0, y0, x1, y1), ...]"


def read_boxes(boxes: ArrayLike | None) -> Floats:
    """(n,4) float64 rows of x0, y0, x1, y1, each finite and with an area."""
    try:
        if (count := length_hint(boxes)) > MAX_BOXES:
            raise BoxError(f"{count:,} boxes are more than the limit, {MAX_BOXES:,} a call")
        rows = np.array(boxes, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise BoxError(f"{_FORM}: {error}") from error
    if rows.shape == (0,):
        return rows.reshape(0, 4)
    if rows.shape[1:] != (4,):
        raise BoxError(f"{_FORM}, not {f'of shape {rows.shape}' if rows.ndim else repr(boxes)}")
    for i, (x0, y0, x1, y1) in enumerate(rows.tolist()):
        if math.isnan(x0 + y0 + x1 + y1) or max(map(abs, (x0, y0, x1, y1))) > MAX_COORDINATE:
            cause = "lies far outside any image" if np.isfinite(rows[i]).all() else "is not finite"
        elif not (x1 - x0 > _LEAST_SIDE and y1 - y0 > _LEAST_SIDE):
            cause = "is empty: the order is x0, y0, x1, y1, with x1 > x0 and y1 > y0"
        else:
            continue
        raise BoxError(f"box {i}, ({x0:g}, {y0:g}, {x1:g}, {y1:g}), {cause}")
    return rows
