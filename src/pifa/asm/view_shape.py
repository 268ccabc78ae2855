"""Fit one view's 2D shape model to some of its points (MVFA, Eq. 1 and 2)."""

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel
from pifa.geometry.least_squares import add_point, solve

# The unknowns, in the model's frame: a small shift, zoom and turn, and then one for each mode.
_SHIFT_X, _SHIFT_Y, _ZOOM, _TURN, _FIRST_MODE = range(5)
# The priors' precisions. The shift is free, and zoom and turn are held to about a half.
_SHIFT_PRIOR, _ZOOM_AND_TURN_PRIOR = 1e-4, 4.0
_STEPS = 2  # the problem is linear but for its weights, so a second step settles it
_CAUCHY_SCALE = 1.5  # a point that is this many standard deviations off has half its weight
_TINY = 1e-9  # keeps a face without any found point from dividing by zero


@kernel
def fit_view(
    mean: Floats, basis: Floats, start: Floats, found: Floats, chances: Floats, noise: float
) -> tuple[Floats, Floats, float]:
    """The (T,2) shape, its placement as a window a millimetre wide, and its mean error.

    The shape `start` is near. The `found` points count by their `chances`, and count less the
    further they are from the shape so far: the paper's dynamic weights. `noise` is in millimetres.
    """
    unknowns, shape = _FIRST_MODE + len(basis), start.copy()
    placement = _placement(mean, start)
    system, jacobian = np.empty((unknowns, unknowns + 1)), np.zeros((2, unknowns + 1))
    jacobian[0, _SHIFT_X] = jacobian[1, _SHIFT_Y] = 1
    for _ in range(_STEPS):
        x0, y0, a, b = placement[0], placement[1], placement[2], placement[3]
        system.fill(0)
        system[_SHIFT_X, _SHIFT_X] = system[_SHIFT_Y, _SHIFT_Y] = _SHIFT_PRIOR
        system[_ZOOM, _ZOOM] = system[_TURN, _TURN] = _ZOOM_AND_TURN_PRIOR
        for k in range(_FIRST_MODE, unknowns):
            system[k, k] = 1.0
        for i in range(len(mean)):
            if chances[i] > 0:
                jacobian[0, _ZOOM], jacobian[1, _ZOOM] = mean[i, 0], mean[i, 1]
                jacobian[0, _TURN], jacobian[1, _TURN] = -mean[i, 1], mean[i, 0]
                for mode in range(len(basis)):
                    jacobian[0, _FIRST_MODE + mode] = basis[mode, i, 0]
                    jacobian[1, _FIRST_MODE + mode] = basis[mode, i, 1]
                # The residual is the way from the mean to the found point, in the model's frame.
                x, y, area = found[i, 0] - x0, found[i, 1] - y0, a * a + b * b
                jacobian[0, unknowns] = (a * x + b * y) / area - mean[i, 0]
                jacobian[1, unknowns] = (a * y - b * x) / area - mean[i, 1]
                squared = (found[i, 0] - shape[i, 0]) ** 2 + (found[i, 1] - shape[i, 1]) ** 2
                weight = chances[i] / (noise**2 + squared / area / _CAUCHY_SCALE**2)
                add_point(system, jacobian, weight)
        step = solve(system)
        for i in range(len(mean)):
            x = step[_SHIFT_X] + (1 + step[_ZOOM]) * mean[i, 0] - step[_TURN] * mean[i, 1]
            y = step[_SHIFT_Y] + (1 + step[_ZOOM]) * mean[i, 1] + step[_TURN] * mean[i, 0]
            for mode in range(len(basis)):
                x += step[_FIRST_MODE + mode] * basis[mode, i, 0]
                y += step[_FIRST_MODE + mode] * basis[mode, i, 1]
            shape[i, 0], shape[i, 1] = x0 + a * x - b * y, y0 + b * x + a * y
        placement = _placement(mean, shape)
    error, total = 0.0, _TINY
    for i in range(len(mean)):
        if chances[i] > 0:
            error += chances[i] * np.hypot(found[i, 0] - shape[i, 0], found[i, 1] - shape[i, 1])
            total += chances[i]
    return shape, placement, error / total


@kernel
def _placement(mean: Floats, shape: Floats) -> Floats:
    """The similarity that takes a centred mean nearest to a shape, as a window."""
    x = y = a = b = size = 0.0
    for i in range(len(mean)):
        x, y = x + shape[i, 0] / len(mean), y + shape[i, 1] / len(mean)
        a += mean[i, 0] * shape[i, 0] + mean[i, 1] * shape[i, 1]
        b += mean[i, 0] * shape[i, 1] - mean[i, 1] * shape[i, 0]
        size += mean[i, 0] ** 2 + mean[i, 1] ** 2
    placement = np.empty(4)
    placement[0], placement[1], placement[2], placement[3] = x, y, a / size, b / size
    return placement
