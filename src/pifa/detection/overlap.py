"""Tell which squares show the same face, and make one of each such group."""

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.compiled import kernel, small_kernel

# The columns of a table of squares: the centre, the side and the score. Others may follow.
X, Y, SIDE, SCORE, FURTHER_COLUMNS = range(5)

SAME_FACE = 0.35
"""The intersection over union from which two squares are taken for the same face."""
_NESTED = 0.8  # a square with this share of its area inside another lies within it


@small_kernel
def merge_overlaps(squares: Floats) -> Floats:
    """One row for each face in a table of squares that is sorted best first.

    A row is the mean of its group, weighted by score. Its score is the group's best.
    """
    leaders, sums, count = find_leaders(squares, False), np.zeros(squares.shape), 0
    for i in range(len(squares)):
        for column in range(squares.shape[1]):
            value = 1.0 if column == SCORE else squares[i, column]
            sums[leaders[i], column] += squares[i, SCORE] * value
    for i in range(len(squares)):
        if leaders[i] == i:
            total_score = sums[i, SCORE]
            for column in range(squares.shape[1]):
                sums[count, column] = sums[i, column] / total_score
            sums[count, SCORE] = squares[i, SCORE]
            count += 1
    return sums[:count]


@kernel
def find_leaders(squares: Floats, nested: bool) -> Integers:
    """For each square, the index of the first one that shows the same face, which may be itself.

    With `nested`, a square that lies mostly within another counts as the same face too.
    """
    leaders, leading = np.empty(len(squares), np.int64), np.empty(len(squares), np.int64)
    count = 0
    for i in range(len(squares)):
        leaders[i] = i
        for rank in range(count):
            other = leading[rank]
            small = min(squares[i, SIDE], squares[other, SIDE])
            large = max(squares[i, SIDE], squares[other, SIDE])
            intersection = 1.0
            for axis in range(X, Y + 1):
                apart = abs(squares[i, axis] - squares[other, axis])
                intersection *= min(max((small + large) / 2 - apart, 0.0), small)
            union = small**2 + large**2 - intersection
            if intersection > SAME_FACE * union or (nested and intersection > _NESTED * small**2):
                leaders[i] = other
                break
        if leaders[i] == i:
            leading[count] = i
            count += 1
    return leaders
