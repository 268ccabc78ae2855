"""Each 3D point from its observations in many views (MVFA, Eq. 3 to 6), inside RANSAC."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats

_DEVIATION = 1.5  # mm along each axis of a view: the paper's sigma
_ROUGHNESS = 0.3  # a gradient that every surface is taken to have, so that no depth counts as exact
_INLIER = 3.0**2  # squared standard deviations
_TRIALS, _REFINEMENTS = 60, 2
_MIN_VIEWS = 2  # one view's x and y leave the depth open
_MIN_AGREEMENT = 0.25  # the share of the views that see a point which must agree on it
_RIDGE = 1e-9  # keeps two views along one line from giving a singular system


class Observations(NamedTuple):
    """N points in V views, in millimetres."""

    rotations: Floats
    """(V,3,3): each view's, the paper's P."""
    positions: Floats
    """(V,N,3): x and y from the aligner, and the depth there. NaN for what is not seen."""
    depth_gradients: Floats
    """(V,N,2), along x and y."""


class PointEstimates(NamedTuple):
    points: Floats
    """(N,3), NaN where too few views agree."""
    inliers: Flags
    """(V,N): which observations agree with them."""


class _Costs(NamedTuple):
    """(H,V) squared errors of H hypotheses, in standard deviations."""

    in_image: Floats
    in_depth: Floats


class _Views(NamedTuple):
    """The V views that see one point."""

    rotations: Floats
    positions: Floats
    """(V,3)"""
    weights: Floats
    """(V,3): the inverse variance of each of those coordinates."""

    def most_likely(self, used: Flags) -> Floats:
        """Eq. 6: (H,3) points, each from the coordinates that one of (H,V,3) masks picks."""
        rows, weights = self.rotations.reshape(-1, 3), (used * self.weights).reshape(len(used), -1)
        hessians = (rows.T * weights[:, None]) @ rows + _RIDGE * np.eye(3)
        gradients = (weights * self.positions.ravel()) @ rows
        return np.asarray(np.linalg.solve(hessians, gradients[..., None])[..., 0])

    def costs(self, points: Floats) -> _Costs:
        errors = np.einsum("vij,hj->hvi", self.rotations, points) - self.positions
        x, y, depth = np.moveaxis(self.weights * errors**2, -1, 0)
        return _Costs(in_image=x + y, in_depth=depth)


def estimate_points(observations: Observations, rng: np.random.Generator) -> PointEstimates:
    """Estimate each point from the largest group of views that agree on it."""
    # Eq. 4: on a steep surface, a point that is a little off has a depth that is far off.
    gradients, is_seen = observations.depth_gradients, np.isfinite(observations.positions)
    steepness = (gradients**2).sum(axis=2, keepdims=True) + _ROUGHNESS**2
    weights = np.dstack([np.ones_like(gradients), 1 / steepness]) / _DEVIATION**2
    weights, positions = np.nan_to_num(weights) * is_seen, np.nan_to_num(observations.positions)

    view_count, count, _ = positions.shape
    estimates = PointEstimates(np.full((count, 3), np.nan), np.zeros((view_count, count), bool))
    for i in range(count):
        seeing = np.flatnonzero(is_seen[:, i, 0])
        if len(seeing) < _MIN_VIEWS:
            continue
        views = _Views(observations.rotations[seeing], positions[seeing, i], weights[seeing, i])
        point, inliers = _ransac(views, rng)
        if inliers.sum() >= max(_MIN_VIEWS, _MIN_AGREEMENT * len(seeing)):
            estimates.points[i], estimates.inliers[seeing, i] = point, inliers
    return estimates


def _ransac(views: _Views, rng: np.random.Generator) -> tuple[Floats, Flags]:
    """The point, and which of the views agree with it."""
    in_trial = rng.random((_TRIALS, len(views.positions))).argsort(axis=1) < _MIN_VIEWS
    used = in_trial[..., None].repeat(3, axis=2)
    # Half of the trials leave depth out, because a hole's depth would mislead every view alike.
    used[::2, :, 2] = False
    hypotheses = views.most_likely(used)
    costs = views.costs(hypotheses)
    # A view's depth counts only for a hypothesis that its x and y agree with.
    capped = np.minimum(costs.in_image, _INLIER), np.minimum(costs.in_depth, _INLIER)
    totals = np.where(costs.in_image < _INLIER, np.add(*capped), 2 * _INLIER).sum(axis=1)

    point = hypotheses[totals.argmin(), None]
    for _ in range(_REFINEMENTS):
        costs = views.costs(point)
        inliers = costs.in_image < _INLIER
        depth_agrees = inliers & (costs.in_depth < _INLIER)
        point = views.most_likely(np.dstack([inliers, inliers, depth_agrees]))
    return point[0], inliers[0]
