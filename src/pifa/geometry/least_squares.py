"""The normal equations of a small weighted least-squares problem in U unknowns.

They are one (U,U+1) array: the upper triangle of J'WJ, and J'Wr as the last column, for the
Jacobian J, the weights W and the residuals r.
"""

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel


@kernel
def add_point(system: Floats, jacobian: Floats, weight: float) -> None:
    """Add one 2D point. `jacobian` is (2,U+1), with the point's residual as the last column."""
    for row in range(len(system)):
        x, y = weight * jacobian[0, row], weight * jacobian[1, row]
        for k in range(np.uint64(row), np.uint64(system.shape[1])):
            system[row, k] += x * jacobian[0, k] + y * jacobian[1, k]


@kernel
def solve(system: Floats) -> Floats:
    """The (U,) solution, by Gaussian elimination in place. J'WJ must be positive definite.

    Calling LAPACK from a kernel would add seconds to the first run's compiling.
    """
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
