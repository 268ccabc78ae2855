"""Several answers for one face become one."""

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.compiled import kernel

SAME_FACE = 0.35
"""The intersection over union from which two squares are taken for the same face."""


@kernel
def merge_overlaps(rows: Floats) -> Floats:
    """Average each group of rows (x, y, side, ..., score), best first, by score. Its best stays."""
    leaders, last = find_leaders(rows, False), rows.shape[1] - 1
    sums, count = np.zeros(rows.shape), 0
    for i in range(len(rows)):
        for column in range(last + 1):
            sums[leaders[i], column] += rows[i, last] * (rows[i, column] if column < last else 1.0)
    for i in range(len(rows)):
        if leaders[i] == i:
            for column in range(last):
                sums[count, column] = sums[i, column] / sums[i, last]
            sums[count, last] = rows[i, last]
            count += 1
    return sums[:count]


@kernel
def find_leaders(squares: Floats, nested: bool) -> Integers:
    """For rows (x, y, side, ...), best first, the best row of the same face: often itself.

    With `nested`, a square that lies mostly within another counts as the same face too.
    """
    leaders, leading = np.empty(len(squares), np.int64), np.empty(len(squares), np.int64)
    count = 0
    for i in range(len(squares)):
        leaders[i] = i
        for rank in range(count):
            other = leading[rank]
            small = min(squares[i, 2], squares[other, 2])
            large = max(squares[i, 2], squares[other, 2])
            shared = 1.0
            for axis in range(2):
                apart = abs(squares[i, axis] - squares[other, axis])
                shared *= min(max((small + large) / 2 - apart, 0.0), small)
            if shared > SAME_FACE * (small**2 + large**2 - shared) or (
                nested and shared > 0.8 * small**2
            ):
                leaders[i] = other
                break
        if leaders[i] == i:
            leading[count] = i
            count += 1
    return leaders
