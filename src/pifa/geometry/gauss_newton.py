"""The Gauss-Newton solver that fits one face's pose and shape to 2D labels.

A Gaussian prior holds the shape near the mean, and a Cauchy loss discounts wrong labels.
"""

import math

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.compiled import kernel, long_kernel
from pifa.geometry.contour import outline_weights, slide
from pifa.geometry.least_squares import add_point, solve
from pifa.geometry.pose import project, rotation_from_angles
from pifa.geometry.shape_model import synthesize

CAUCHY_SCALE = 2.5
"""A label that is this many standard deviations off has half its weight."""

# The unknowns of a step: three angles in radians, the log of the scale, a shift in millimetres,
# and then one for each mode of the shape.
_YAW, _PITCH, _ROLL, _ZOOM, _SHIFT_X, _SHIFT_Y, _FIRST_MODE = range(7)
_POSE_DAMPING = 1e-3  # keeps the system solvable where the labels leave a part of the pose open
_LONGEST_STEP = 0.5  # in radians or log scale: the linearisation holds about so far
_NEGLIGIBLE_WEIGHT = 1e-3  # such steps of a path are left out of the Jacobian, which saves time


@long_kernel
def gauss_newton(
    labels: Floats,
    scale: float,
    rotation: Floats,
    translation: Floats,
    coefficients: Floats,
    mean: Floats,
    basis: Floats,
    paths: Integers,
    offsets: Floats,
    noise: Floats,
    steps: int,
    in_turn: bool,
) -> tuple[float, Floats]:
    """Improve the state's arrays in place, and return its new scale and the (L,2) residuals.

    `geometry.fitting.refine` calls this, and describes the arguments.
    """
    unknowns = _FIRST_MODE + len(coefficients)
    residuals, jacobian = np.empty(labels.shape), np.empty((2, unknowns + 1))
    system = np.empty((unknowns, unknowns + 1))
    for step in range(steps + 1):
        shape = synthesize(mean, basis, coefficients, len(mean))
        path_weights = outline_weights(rotation, shape, paths)
        marked = slide(rotation, shape, paths, offsets)
        project(scale, rotation, translation, marked, residuals)
        for i in range(len(labels)):
            for axis in range(2):
                residuals[i, axis] = (labels[i, axis] - residuals[i, axis]) / scale
        if step == steps:
            break

        # The prior pulls each coefficient towards zero, with unit variance.
        system.fill(0)
        for k in range(unknowns):
            system[k, k] = 1.0 if k >= _FIRST_MODE else _POSE_DAMPING
            system[k, unknowns] = -coefficients[k - _FIRST_MODE] if k >= _FIRST_MODE else 0.0
        for i in range(len(labels)):
            squared = residuals[i, 0] ** 2 + residuals[i, 1] ** 2
            if np.isfinite(squared):
                _fill_jacobian(jacobian, marked[i], rotation, basis, paths[i], path_weights[i])
                jacobian[0, unknowns], jacobian[1, unknowns] = residuals[i, 0], residuals[i, 1]
                add_point(system, jacobian, 1 / (noise[i] ** 2 + squared / CAUCHY_SCALE**2))
        if in_turn:
            _hold_one_part(system, step % 2 == 0)
        scale = _take_step(solve(system), scale, rotation, translation, coefficients)
    return scale, residuals


@kernel
def _hold_one_part(system: Floats, hold_shape: bool) -> None:
    """Leave the shape out of a step (MVFA, Eq. 12), or else the pose (Eq. 13)."""
    for row in range(len(system)):
        for k in range(_FIRST_MODE, len(system) if row < _FIRST_MODE else 0):
            system[row, k] = 0
        if (row >= _FIRST_MODE) == hold_shape:
            system[row, len(system)] = 0


@kernel
def _take_step(
    step: Floats, scale: float, rotation: Floats, translation: Floats, coefficients: Floats
) -> float:
    """Apply a step, shortened if it is too long, in place. Returns the new scale."""
    length = max(abs(step[_YAW]), abs(step[_PITCH]), abs(step[_ROLL]), abs(step[_ZOOM]))
    share = 1 / max(1.0, length / _LONGEST_STEP)
    degrees = math.degrees(share)
    turn = rotation_from_angles(degrees * step[_YAW], degrees * step[_PITCH], degrees * step[_ROLL])
    for axis in range(3):
        x, y, z = rotation[0, axis], rotation[1, axis], rotation[2, axis]
        for row in range(3):
            rotation[row, axis] = turn[row, 0] * x + turn[row, 1] * y + turn[row, 2] * z
    translation[0] += scale * share * step[_SHIFT_X]
    translation[1] += scale * share * step[_SHIFT_Y]
    for mode in range(len(coefficients)):
        coefficients[mode] += share * step[_FIRST_MODE + mode]
    return scale * math.exp(share * step[_ZOOM])


@kernel
def _fill_jacobian(
    jacobian: Floats,
    point: Floats,
    rotation: Floats,
    basis: Floats,
    path: Integers,
    path_weights: Floats,
) -> None:
    """How one point's x (the first row) and y (the second) move with each of the unknowns."""
    x = y = z = 0.0
    for axis in range(3):
        x += rotation[0, axis] * point[axis]
        y += rotation[1, axis] * point[axis]
        z += rotation[2, axis] * point[axis]
    jacobian.fill(0)
    jacobian[0, _YAW], jacobian[1, _PITCH] = z, -z
    jacobian[0, _ROLL], jacobian[1, _ROLL] = -y, x
    jacobian[0, _ZOOM], jacobian[1, _ZOOM] = x, y
    jacobian[0, _SHIFT_X] = jacobian[1, _SHIFT_Y] = 1.0
    for step in range(len(path)):
        if path_weights[step] < _NEGLIGIBLE_WEIGHT:
            continue
        for mode in range(jacobian.shape[1] - _FIRST_MODE - 1):
            for axis in range(3):
                moved = path_weights[step] * basis[mode, path[step], axis]
                jacobian[0, _FIRST_MODE + mode] += rotation[0, axis] * moved
                jacobian[1, _FIRST_MODE + mode] += rotation[1, axis] * moved
