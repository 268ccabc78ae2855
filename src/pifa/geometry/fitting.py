"""Fit pose and shape to partly labelled 2D points (PIFA, Eq. 5; multi-view ASM, Eq. 9-13).

The solver is `geometry.gauss_newton`. This module says what is fitted, and from which start.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.geometry.contour import fixed_paths, sliding_points
from pifa.geometry.gauss_newton import CAUCHY_SCALE, gauss_newton
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState, Projection

MIN_POINTS = 4
"""Three distinct labels always fit two poses, so a face needs more."""

_USUAL_NOISE = 2.5  # mm: how far people's labels scatter along one axis
_OUTLINE_NOISE = 2 * _USUAL_NOISE  # nothing on the outline marks where along it a point belongs

# A fit from scratch tries these yaws, as the solver finds only a pose that is near its start.
_START_YAWS = np.array([0.0, -50, 50, -100, 100])
# Gauss-Newton steps: for the pose from each of those, then with the shape, and from an earlier fit.
_POSE_STEPS, _FIRST_STEPS, _FURTHER_STEPS = 5, 8, 3

_MAX_RESIDUAL = 6.0  # mm: labels whose median residual is larger are of no face
_SEEN_FROM_BEHIND = -0.2  # labels whose mean `facing` is lower have left and right swapped

# To tell the jaw's convention, about so many faces are fitted with both.
_CONVENTION_SAMPLE = 100
_RESIDUAL_CAP = 10  # mm, so that a few wrong labels do not decide
_CLEARLY_BETTER = 0.9  # frontal faces fit both alike, and the outline is the usual convention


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

    def with_fixed_points(self, points: Integers, noise: Floats | float) -> "Labelling":
        """Followed by labels that lie exactly on these points of the model."""
        return self._replace(
            paths=np.concatenate([self.paths, fixed_paths(points, self.paths.shape[1])]),
            offsets=np.concatenate([self.offsets, np.zeros((len(points), 3))]),
            noise=np.concatenate([self.noise, np.full(len(points), noise)]),
        )


class Fit(NamedTuple):
    """A model fitted to 2D labels. A face with under `MIN_POINTS` distinct labels is all NaN."""

    state: FaceState
    residuals: Floats
    """(n,L,2): label minus fit, in millimetres along the image's axes. NaN where unlabelled."""


def labelling_of(model: ShapeModel, noise: Floats | None = None) -> Labelling:
    """The labelling of the model's contour points."""
    if noise is None:
        noise = np.where(sliding_points(model.paths), _OUTLINE_NOISE, _USUAL_NOISE)
    return Labelling(model.mean, model.basis, model.paths, model.contour_offsets, noise)


def with_built_in(labelling: Labelling, model: ShapeModel, noise: float) -> Labelling:
    """The labelling's points, followed by those that the model tracks beside its landmarks."""
    return labelling.with_fixed_points(np.arange(model.landmarks, model.tracked), noise)


def tracked_labelling(model: ShapeModel) -> Labelling:
    """The labelling of all the tracked points, with the landmarks' jaw on the outline."""
    return with_built_in(labelling_of(model), model, _USUAL_NOISE)


def best_labelling(model: ShapeModel, labels: Floats, noise: Floats | None = None) -> Labelling:
    """The contour points, unless the jaw of these (n,N,2) labels is clearly fixed on the head."""
    outline, jaw = labelling_of(model, noise), sliding_points(model.paths)
    with_jaw = labels[np.isfinite(labels[:, jaw, 0]).any(axis=1)]
    if not len(with_jaw):
        return outline
    sample = with_jaw[:: len(with_jaw) // _CONVENTION_SAMPLE + 1]
    fixed = outline._replace(
        paths=fixed_paths(np.arange(model.landmarks), model.paths.shape[1]),
        offsets=np.zeros_like(outline.offsets),
    )

    def jaw_error(labelling: Labelling) -> float:
        residuals = fit_faces(labelling, sample).residuals[:, jaw]
        return float(np.nansum(np.minimum(np.abs(residuals), _RESIDUAL_CAP)))

    return fixed if jaw_error(fixed) < _CLEARLY_BETTER * jaw_error(outline) else outline


def fit_faces(labelling: Labelling, labels: Floats, start: FaceState | None = None) -> Fit:
    """Fit each of (n,L,2) labels, NaN where missing, from scratch or from an earlier fit."""
    labels, modes = np.ascontiguousarray(labels, np.float64), len(labelling.basis)
    state, residuals = FaceState.unknown(len(labels), modes), np.full(labels.shape, np.nan)
    for i, points in enumerate(labels):
        labelled = points[np.isfinite(points).all(axis=1)]
        if len(np.unique(labelled @ (1, 1j))) < MIN_POINTS:
            continue
        if start is None:
            posed = _find_pose(labelling, points).with_shape(np.zeros(modes))
            fit = refine(labelling, points, posed, _FIRST_STEPS)
        else:
            fit = refine(labelling, points, start[i], _FURTHER_STEPS)
        state[i], residuals[i] = fit.state, fit.residuals
    return Fit(state, residuals)


def refine(
    labelling: Labelling, labels: Floats, start: FaceState, steps: int, in_turn: bool = False
) -> Fit:
    """Fit one face to (L,2) labels, from a start that is near.

    Only the modes that `start` has coefficients for are used. With `in_turn`, the steps alternate
    between pose and shape, as the papers' do. Moving both at once converges in fewer steps.
    """
    rotation, translation = start.rotation.copy(), start.translation.copy()
    coefficients = start.coefficients.copy()
    scale, residuals = gauss_newton(
        labels,
        float(start.scale),
        rotation,
        translation,
        coefficients,
        labelling.mean,
        labelling.basis,
        labelling.paths,
        labelling.offsets,
        labelling.noise,
        steps,
        in_turn,
    )
    return Fit(FaceState(np.asarray(scale), rotation, translation, coefficients), residuals)


def unfit_faces(model: ShapeModel, fit: Fit, leeway: float = 1.0) -> Flags:
    """Faces that are far from any head, or that only a head seen from behind would give."""
    distances = np.ma.masked_invalid(np.linalg.norm(fit.residuals[:, : model.landmarks], axis=2))
    facing = fit.state.facing(model.normals[: model.landmarks])
    is_near = np.ma.median(distances, axis=1) < leeway * _MAX_RESIDUAL
    is_from_front = np.ma.array(facing, mask=distances.mask).mean(axis=1) > _SEEN_FROM_BEHIND
    return np.asarray(~(is_near & is_from_front).filled(False))


def pose_at_yaw(labelling: Labelling, labels: Floats, yaws: Floats) -> Projection:
    """For each of (V,) yaws, the mean shape's best projection onto (L,2) labels, without pitch."""
    labelled, radians = np.isfinite(labels[:, 0]), np.radians(yaws)
    # With the image's x and y as one complex number, scale and roll are one complex factor, and
    # least squares is one division.
    yawed_axes = np.column_stack([np.cos(radians), np.full(len(yaws), 1j), np.sin(radians)])
    yawed = yawed_axes @ labelling.mean[labelling.paths[labelled, 0]].T
    target, centred = labels[labelled] @ (1, 1j), yawed - yawed.mean(axis=1, keepdims=True)
    factors = centred.conj() @ target / (np.abs(centred) ** 2).sum(axis=1)
    axes, shifts = factors[:, None] * yawed_axes, target.mean() - factors * yawed.mean(axis=1)
    return Projection.from_axes(
        np.stack([axes.real, axes.imag], axis=1), np.column_stack([shifts.real, shifts.imag])
    )


def _find_pose(labelling: Labelling, labels: Floats) -> Projection:
    """The projection of the mean shape that fits one face best, from starts round the head."""
    starts = pose_at_yaw(labelling, labels, _START_YAWS).with_shape(np.zeros((len(_START_YAWS), 0)))
    fits = [refine(labelling, labels, starts[i], _POSE_STEPS) for i in range(len(starts))]
    squared = (np.array([fit.residuals for fit in fits]) ** 2).sum(axis=2)
    cauchy_losses = np.log1p(squared / (CAUCHY_SCALE * labelling.noise) ** 2)
    totals = cauchy_losses[:, np.isfinite(labels[:, 0])].sum(axis=1)
    return fits[int(np.nan_to_num(totals, nan=np.inf).argmin())].state.projection
