"""Small least-squares systems, (U,U+1): the curvature's upper triangle, and the gradient."""

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel


@kernel
def add_point(system: Floats, slopes: Floats, weight: float) -> None:
    """Add a 2D point's (2,U+1) slopes, with its residual last."""
    for row in range(len(system)):
        x, y = weight * slopes[0, row], weight * slopes[1, row]
        for k in range(np.uint64(row), np.uint64(system.shape[1])):
            system[row, k] += x * slopes[0, k] + y * slopes[1, k]


@kernel
def solve(system: Floats) -> Floats:
    """Elimination on a positive definite upper triangle. LAPACK's takes long to compile in."""
    size = len(system)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = system[pivot, row] / system[pivot, pivot]
            for k in range(np.uint64(row), np.uint64(size + 1)):
                system[row, k] -= factor * system[pivot, k]
    solution = np.empty(size)
    for row in range(size - 1, -1, -1):
        for k in range(row + 1, size):
            system[row, size] -= system[row, k] * solution[k]
        solution[row] = system[row, size] / system[row, row]
    return solution
