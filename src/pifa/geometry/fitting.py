"""Fit pose and shape to partly labelled 2D points (PIFA, Eq. 5; multi-view ASM, Eq. 9-13).

Gauss-Newton moves pose and shape in turn, as the papers do, or together, which converges in fewer
steps. A Gaussian prior holds the shape, and a Cauchy loss discounts wrong labels.
"""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers, joined
from pifa.compiled import kernel, long_kernel
from pifa.geometry.contour import outline_weights, slide, sliding_points
from pifa.geometry.fitted import fitted_facing
from pifa.geometry.least_squares import add_point, solve
from pifa.geometry.pose import decompose, project, rotation_from_angles
from pifa.geometry.shape_model import ShapeModel, synthesize

MIN_POINTS = 4
_MAX_RESIDUAL = 6.0  # mm: the median over a face's points
_SEEN_FROM_BEHIND = -0.2  # how the labelled points face the camera, on average
_USUAL_NOISE = 2.5
_POSE = 6  # three angles, log scale, two shifts
_OUTLIER = 2.5  # a label this many deviations off has half its weight
_START_YAWS = np.array([0.0, -50, 50, -100, 100])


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


def labelling_of(model: ShapeModel, noise: Floats | None = None) -> Labelling:
    """The model's contour points."""
    if noise is None:
        noise = _USUAL_NOISE * (1.0 + sliding_points(model.paths))  # an outline has no marks
    return Labelling(model.mean, model.basis, model.paths, model.contour_offsets, noise)


def with_frame(labelling: Labelling, model: ShapeModel, noise: float) -> Labelling:
    """The labelling's points, followed by the model's other tracked ones."""
    rest = np.arange(len(model.paths), len(model.normals))
    paths = rest[:, None].repeat(labelling.paths.shape[1], axis=1)
    added = paths, np.zeros((len(rest), 3)), np.full(len(rest), noise)
    return Labelling._make([*labelling[:2], *joined(labelling[2:], added)])


def tracked_labelling(model: ShapeModel) -> Labelling:
    return with_frame(labelling_of(model), model, _USUAL_NOISE)


def best_labelling(model: ShapeModel, labels: Floats, noise: Floats | None = None) -> Labelling:
    """The contour points, unless the jaw of these (n,N,2) labels is clearly fixed on the head."""
    outline, jaw = labelling_of(model, noise), sliding_points(model.paths)
    sample = labels[np.isfinite(labels[:, jaw, 0]).any(axis=1)]
    if not len(sample):
        return outline
    own = np.arange(len(jaw))[:, None].repeat(model.paths.shape[1], axis=1)
    fixed = outline._replace(paths=own, offsets=np.zeros_like(outline.offsets))
    fits = (fit_faces(kind, sample[:: len(sample) // 100 + 1]) for kind in (outline, fixed))
    misses = [np.nansum(np.minimum(np.abs(fit.residuals[:, jaw]), 10)) for fit in fits]
    return fixed if misses[1] < 0.9 * misses[0] else outline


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
        fit.residuals[i] = refine(
            labelling, labels[i], fit.projections[i], fit.coefficients[i], steps, False
        )
    return fit


def unfit_faces(model: ShapeModel, fit: Fit, leeway: float = 1.0) -> Flags:
    """Faces that are far from any head, or that only a head seen from behind would give."""
    misses = np.ma.masked_invalid(np.linalg.norm(fit.residuals[:, : len(model.paths)], axis=2))
    facing = np.ma.array(fitted_facing(model, fit.projections), mask=misses.mask).mean(axis=1)
    fits = (np.ma.median(misses, axis=1) < leeway * _MAX_RESIDUAL) & (facing > _SEEN_FROM_BEHIND)
    return np.asarray(~fits.filled(False))


def pose_at_yaw(labelling: Labelling, labels: Floats, yaws: Floats) -> Floats:
    """(V,2,4): the mean shape's best projection at each yaw, without pitch."""
    known, turns = np.isfinite(labels[:, 0]), np.radians(yaws)
    # With the image's x and y as one complex number, the rest is one division.
    rows = np.column_stack([np.cos(turns), 1j + 0 * turns, np.sin(turns)])
    target, sources = labels[known] @ (1, 1j), rows @ labelling.mean[labelling.paths[known, 0]].T
    centred = sources - sources.mean(axis=1, keepdims=True)
    factors = centred.conj() @ target / (np.abs(centred) ** 2).sum(axis=1)
    shifts = target.mean() - factors * sources.mean(axis=1)
    rows = np.column_stack([factors[:, None] * rows, shifts])
    return np.stack([rows.real, rows.imag], axis=1)


def find_pose(labelling: Labelling, labels: Floats) -> Floats:
    """The projection of the mean shape that fits best, of several starts round the head."""
    known, projections = np.isfinite(labels[:, 0]), pose_at_yaw(labelling, labels, _START_YAWS)
    left = np.array([refine(labelling, labels, own, np.zeros(0), 5, False) for own in projections])
    costs = np.log1p((left**2).sum(axis=2) / (_OUTLIER * labelling.noise) ** 2)[:, known]
    return np.asarray(projections[np.nan_to_num(costs.sum(axis=1), nan=np.inf).argmin()])


@long_kernel
def refine(
    labelling: Labelling,
    labels: Floats,
    projection: Floats,
    modes: Floats,
    steps: int,
    in_turn: bool,
) -> Floats:
    """Improve a projection and the first few coefficients, `modes`, in place.

    `in_turn` has the steps alternate between pose and shape.
    Returns label less fit (L,2), in millimetres.
    """
    mean, basis, paths, offsets, noise = labelling
    unknowns, rotation = _POSE + len(modes), np.empty((3, 3))
    left, slopes = np.empty(labels.shape), np.empty((2, unknowns + 1))
    system = np.empty((unknowns, unknowns + 1))  # the curvature, and the gradient beside it
    for step in range(steps + 1):
        scale = decompose(projection, rotation)
        shape = synthesize(mean, basis, modes, len(mean))
        shares = outline_weights(projection, shape, paths)
        marked = slide(projection, shape, paths, offsets)
        project(projection, marked, left)
        for i in range(len(labels)):
            for axis in range(2):
                left[i, axis] = (labels[i, axis] - left[i, axis]) / scale
        if step == steps:
            break

        system.fill(0)
        for k in range(unknowns):
            system[k, k] = 1.0 if k >= _POSE else 1e-3
            system[k, unknowns] = -modes[k - _POSE] if k >= _POSE else 0.0
        for i in range(len(labels)):
            squared = left[i, 0] ** 2 + left[i, 1] ** 2
            if np.isfinite(squared):
                _fill_slopes(slopes, marked[i], rotation, basis, paths[i], shares[i])
                slopes[0, unknowns], slopes[1, unknowns] = left[i, 0], left[i, 1]
                add_point(system, slopes, 1 / (noise[i] ** 2 + squared / _OUTLIER**2))
        if in_turn:
            _hold_one_part(system, step % 2 == 0)
        _take_step(solve(system), scale, rotation, projection, modes)
    return left


@kernel
def _hold_one_part(system: Floats, shape: bool) -> None:
    """Leave the shape out of a step (Eq. 12), or else the pose (Eq. 13)."""
    for row in range(len(system)):
        for k in range(_POSE, len(system) if row < _POSE else 0):
            system[row, k] = 0
        if (row >= _POSE) == shape:
            system[row, len(system)] = 0


@kernel
def _take_step(
    step: Floats, scale: float, rotation: Floats, projection: Floats, modes: Floats
) -> None:
    # The linearisation holds for half a radian.
    share = 1 / max(1.0, 2 * max(abs(step[0]), abs(step[1]), abs(step[2]), abs(step[3])))
    degrees = math.degrees(share)
    turn = rotation_from_angles(degrees * step[0], degrees * step[1], degrees * step[2])
    for row in range(2):
        for axis in range(3):
            turned = turn[row, 0] * rotation[0, axis] + turn[row, 1] * rotation[1, axis]
            turned += turn[row, 2] * rotation[2, axis]
            projection[row, axis] = scale * math.exp(share * step[3]) * turned
        projection[row, 3] += scale * share * step[4 + row]
    for mode in range(len(modes)):
        modes[mode] += share * step[_POSE + mode]


@kernel
def _fill_slopes(
    slopes: Floats, point: Floats, rotation: Floats, basis: Floats, path: Integers, shares: Floats
) -> None:
    """How one point's x and y move with a small yaw, pitch, roll, zoom, shift and each mode."""
    x = y = z = 0.0
    for axis in range(3):
        x += rotation[0, axis] * point[axis]
        y += rotation[1, axis] * point[axis]
        z += rotation[2, axis] * point[axis]
    slopes.fill(0)
    slopes[0, 0], slopes[0, 2], slopes[0, 3], slopes[0, 4] = z, -y, x, 1.0
    slopes[1, 1], slopes[1, 2], slopes[1, 3], slopes[1, 5] = -z, x, y, 1.0
    for step in range(len(path)):
        if shares[step] < 1e-3:
            continue
        for mode in range(slopes.shape[1] - _POSE - 1):
            for axis in range(3):
                moved = shares[step] * basis[mode, path[step], axis]
                slopes[0, _POSE + mode] += rotation[0, axis] * moved
                slopes[1, _POSE + mode] += rotation[1, axis] * moved
