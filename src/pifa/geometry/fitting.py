"""Fit pose and shape to partly labelled 2D points (PIFA, Eq. 5; multi-view ASM, Eq. 9-13).

Gauss-Newton moves pose and shape together, which converges in far fewer steps than the papers'
alternation. A Gaussian prior holds the shape, and a Cauchy loss discounts wrong labels.
"""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.compiled import kernel
from pifa.geometry.contour import outline_weights, slide
from pifa.geometry.pose import compose, decompose, project, rotation_from_angles
from pifa.geometry.shape_model import synthesize

MIN_POINTS = 4
_POSE = 6  # three angles, log scale, two shifts
_OUTLIER = 2.5  # a label this many deviations off has half its weight
_START_YAWS = (0.0, -50.0, 50.0, -100.0, 100.0)


class Labelling(NamedTuple):
    """Where the L points of a 2D labelling lie on a linear model of P points."""

    mean: Floats
    """(P,3)"""
    basis: Floats
    """(K,P,3)"""
    paths: Integers
    """(L,C), as in `ShapeModel`."""
    offsets: Floats
    """(L,3) millimetres."""
    noise: Floats
    """(L,): the labels' standard deviation along one axis, in millimetres."""


class Fit(NamedTuple):
    """The result for n faces. A face with under `MIN_POINTS` distinct labels is all NaN."""

    projections: Floats
    """(n,2,4)"""
    coefficients: Floats
    """(n,K)"""
    residuals: Floats
    """(n,L,2): label less fit, in millimetres along the image's axes. NaN where unlabelled."""


def fit_faces(labelling: Labelling, labels: Floats, start: Fit | None = None) -> Fit:
    """Fit each of (n,L,2) labels, NaN where missing, from scratch or from an earlier fit."""
    count = len(labels)
    fit = Fit(
        np.full((count, 2, 4), np.nan),
        np.full((count, len(labelling.basis)), np.nan),
        np.full(labels.shape, np.nan),
    )
    labels = np.ascontiguousarray(labels, np.float64)
    for i in range(count):
        if len(np.unique(labels[i, np.isfinite(labels[i]).all(axis=1)] @ (1, 1j))) < MIN_POINTS:
            continue
        if start is None:
            fit.projections[i], fit.coefficients[i] = find_pose(labelling, labels[i]), 0
        else:
            fit.projections[i], fit.coefficients[i] = start.projections[i], start.coefficients[i]
        steps = 8 if start is None else 3
        refine(labelling, labels[i], fit.projections[i], fit.coefficients[i], steps)
        fit.residuals[i] = residuals(labelling, labels[i], fit.projections[i], fit.coefficients[i])
    return fit


@kernel
def residuals(labelling: Labelling, labels: Floats, projection: Floats, modes: Floats) -> Floats:
    """Label less fit (L,2), in millimetres. `modes` holds the first few coefficients, or all."""
    mean, basis, paths, offsets, _ = labelling
    shape = synthesize(mean, basis[: len(modes)], modes, len(mean)) if len(modes) else mean
    fitted = np.empty_like(labels)
    project(projection, slide(projection, shape, paths, offsets), fitted)
    return (labels - fitted) / decompose(projection, np.empty((3, 3)))


@kernel
def find_pose(labelling: Labelling, labels: Floats) -> Floats:
    """The projection of the mean shape that fits best, of several starts round the head."""
    known = np.flatnonzero(np.isfinite(labels[:, 0] + labels[:, 1]))
    target = labels[known, 0] + 1j * labels[known, 1]
    marked = labelling.mean[labelling.paths[known, 0]]
    no_modes = np.zeros(0)
    best, least = np.full((2, 4), np.nan), math.inf
    for yaw in _START_YAWS:
        # With yaw and pitch fixed, the rest is a 2D similarity: one complex division.
        turned = marked @ rotation_from_angles(yaw, 0.0, 0.0).T
        source = turned[:, 0] + 1j * turned[:, 1]
        centred = source - source.mean()
        factor = (target * centred.conjugate()).sum() / (np.abs(centred) ** 2).sum()
        shift = target.mean() - factor * source.mean()
        projection = np.empty((2, 4))
        roll = math.degrees(math.atan2(factor.imag, factor.real))
        compose(abs(factor), rotation_from_angles(yaw, 0.0, roll), projection)
        projection[0, 3], projection[1, 3] = shift.real, shift.imag

        refine(labelling, labels, projection, no_modes, 5)
        left = residuals(labelling, labels, projection, no_modes)[known]
        spread = (_OUTLIER * labelling.noise[known]) ** 2
        cost = np.log1p((left**2).sum(axis=1) / spread).sum()
        if cost < least:
            best, least = projection, cost
    return best


@kernel
def refine(
    labelling: Labelling, labels: Floats, projection: Floats, modes: Floats, steps: int
) -> None:
    """Improve a projection and the coefficients `modes` (none, for pose alone) in place."""
    mean, basis, paths, offsets, noise = labelling
    rotation = np.empty((3, 3))
    scale = decompose(projection, rotation)
    for _ in range(steps):
        shape = synthesize(mean, basis[: len(modes)], modes, len(mean)) if len(modes) else mean
        shares = outline_weights(projection, shape, paths)
        turned = slide(projection, shape, paths, offsets) @ rotation.T
        left = residuals(labelling, labels, projection, modes)

        slopes = np.zeros((len(labels), 2, _POSE + len(modes)))
        for i in range(len(labels)):
            squared = (left[i, 0] ** 2 + left[i, 1] ** 2) / noise[i] ** 2
            if not math.isfinite(squared):
                left[i] = 0.0
                continue
            _fill_slopes(slopes[i], turned[i], rotation, basis, paths[i], shares[i])
            weight = 1 / (noise[i] * math.sqrt(1 + squared / _OUTLIER**2))
            slopes[i] *= weight
            left[i] *= weight

        jacobian = slopes.reshape(2 * len(labels), -1)
        curvature, gradient = jacobian.T @ jacobian, jacobian.T @ left.reshape(-1)
        for k in range(len(gradient)):
            curvature[k, k] += 1.0 if k >= _POSE else 1e-3
        gradient[_POSE:] -= modes
        if not math.isfinite(curvature.sum() + gradient.sum()):
            return
        step = np.linalg.solve(curvature, gradient)

        step /= max(1.0, 2 * np.abs(step[:4]).max())  # the linearisation holds for half a radian
        yaw, pitch, roll = np.degrees(step[:3])
        rotation = rotation_from_angles(yaw, pitch, roll) @ rotation
        projection[:, 3] += scale * step[4:_POSE]
        scale *= math.exp(step[3])
        compose(scale, rotation, projection)
        modes += step[_POSE:]


@kernel
def _fill_slopes(
    slopes: Floats, turned: Floats, rotation: Floats, basis: Floats, path: Integers, shares: Floats
) -> None:
    """How one point's x and y move with a small yaw, pitch, roll, zoom, shift and each mode."""
    x, y, z = turned[0], turned[1], turned[2]
    slopes[0, 0], slopes[0, 2], slopes[0, 3], slopes[0, 4] = z, -y, x, 1.0
    slopes[1, 1], slopes[1, 2], slopes[1, 3], slopes[1, 5] = -z, x, y, 1.0
    for step in range(len(path)):
        if shares[step] < 1e-3:
            continue
        for mode in range(slopes.shape[1] - _POSE):
            for axis in range(3):
                moved = shares[step] * basis[mode, path[step], axis]
                slopes[0, _POSE + mode] += rotation[0, axis] * moved
                slopes[1, _POSE + mode] += rotation[1, axis] * moved
