"""Fit one view's 2D shape model to some of its points (MVFA, Eq. 1 and 2)."""

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel
from pifa.geometry.least_squares import add_point, solve

_POSE, _STEPS = 4, 2
_OUTLIER = 1.5  # a point this many deviations off has half its weight


@kernel
def fit_view(
    mean: Floats, basis: Floats, start: Floats, found: Floats, chances: Floats, noise: float
) -> tuple[Floats, Floats, float]:
    """The (T,2) shape, its placement as a window a millimetre wide, and its mean error.

    The shape `start` is near. `found` points count by their `chances`, and less the further they
    are from the shape so far: the paper's dynamic weights. `noise` is in millimetres.
    """
    unknowns, shape = _POSE + len(basis), start.copy()
    placement, error = _placement(mean, start), 0.0
    system, slopes = np.empty((unknowns, unknowns + 1)), np.zeros((2, unknowns + 1))
    slopes[0, 0] = slopes[1, 1] = 1
    for _ in range(_STEPS):
        x0, y0, a, b = placement[0], placement[1], placement[2], placement[3]
        system.fill(0)
        for k in range(unknowns):
            system[k, k] = 1.0 if k >= _POSE else 1e-4 if k < 2 else 4.0
        for i in range(len(mean)):
            if chances[i] > 0:
                # In the model's own frame, a small shift, zoom and turn are four more modes.
                x, y, area = found[i, 0] - x0, found[i, 1] - y0, a * a + b * b
                slopes[0, 2] = slopes[1, 3] = mean[i, 0]
                slopes[1, 2], slopes[0, 3] = mean[i, 1], -mean[i, 1]
                for mode in range(len(basis)):
                    slopes[0, _POSE + mode], slopes[1, _POSE + mode] = (
                        basis[mode, i, 0],
                        basis[mode, i, 1],
                    )
                slopes[0, unknowns] = (a * x + b * y) / area - mean[i, 0]
                slopes[1, unknowns] = (a * y - b * x) / area - mean[i, 1]
                off = ((found[i, 0] - shape[i, 0]) ** 2 + (found[i, 1] - shape[i, 1]) ** 2) / area
                add_point(system, slopes, chances[i] / (noise**2 + off / _OUTLIER**2))
        step = solve(system)
        for i in range(len(mean)):
            x = step[0] + (1 + step[2]) * mean[i, 0] - step[3] * mean[i, 1]
            y = step[1] + (1 + step[2]) * mean[i, 1] + step[3] * mean[i, 0]
            for mode in range(len(basis)):
                x += step[_POSE + mode] * basis[mode, i, 0]
                y += step[_POSE + mode] * basis[mode, i, 1]
            shape[i, 0], shape[i, 1] = x0 + a * x - b * y, y0 + b * x + a * y
        placement = _placement(mean, shape)
    total = 1e-9
    for i in range(len(mean)):
        if chances[i] > 0:
            error += chances[i] * np.hypot(found[i, 0] - shape[i, 0], found[i, 1] - shape[i, 1])
            total += chances[i]
    return shape, placement, error / total


@kernel
def _placement(mean: Floats, shape: Floats) -> Floats:
    """The similarity that takes a centred mean nearest to a shape."""
    placement, size = np.zeros(4), 0.0
    for i in range(len(mean)):
        placement[0] += shape[i, 0] / len(mean)
        placement[1] += shape[i, 1] / len(mean)
        placement[2] += mean[i, 0] * shape[i, 0] + mean[i, 1] * shape[i, 1]
        placement[3] += mean[i, 0] * shape[i, 1] - mean[i, 1] * shape[i, 0]
        size += mean[i, 0] ** 2 + mean[i, 1] ** 2
    placement[2] /= size
    placement[3] /= size
    return placement
