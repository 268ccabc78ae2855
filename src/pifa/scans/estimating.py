"""One 3D point from its sightings in many views (MVFA, Eq. 3 to 6), inside RANSAC."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats

DEVIATION = 1.5
"""Millimetres, along each axis of a view: the paper's sigma."""
_ROUGHNESS = (
    0.3  # a slope that every surface is taken to have, or a flat one's depth would be exact
)
_INLIER = 3.0  # deviations
_TRIALS, _LEAST_SHARE = 60, 0.25


class Sightings(NamedTuple):
    """N points in V views, in millimetres."""

    axes: Floats
    """(V,3,3): each view's rotation, the paper's P."""
    places: Floats
    """(V,N,3): x and y from the aligner, and the depth there. NaN for what is not seen."""
    slopes: Floats
    """(V,N,2): of the depth, along x and y."""


def estimate_points(sightings: Sightings, rng: np.random.Generator) -> tuple[Floats, Flags]:
    """(N,3) points, NaN where few sightings agree, and (V,N) which sightings do."""
    axes, places, slopes = sightings
    # Eq. 4: a point that is a little off on a steep surface has a depth that is far off.
    steepness = (slopes**2).sum(axis=2, keepdims=True) + _ROUGHNESS**2
    weights = np.dstack([np.ones_like(slopes), 1 / steepness]) / DEVIATION**2
    weights, places = np.nan_to_num(weights) * np.isfinite(places), np.nan_to_num(places)
    points, agreeing = np.full((places.shape[1], 3), np.nan), np.zeros(places.shape[:2], bool)
    for i in range(len(points)):
        views = np.flatnonzero(weights[:, i, 0])
        if len(views) < 2:
            continue
        own = axes[views], places[views, i]
        pairs = rng.random((_TRIALS, len(views))).argsort(axis=1) < 2
        # Half of the trials leave depth out, as a hole's would mislead every view alike.
        trusted = pairs[..., None] * weights[views, i]
        trusted[::2, :, 2] = 0
        costs = _misses(_most_likely(*own, trusted), *own, weights[views, i])
        # A view's depth speaks only for a point that its x and y agree with.
        capped = np.where(costs[..., :1] < _INLIER**2, np.minimum(costs, _INLIER**2), _INLIER**2)
        costs = costs[capped.sum(axis=(1, 2)).argmin()]
        for _ in range(2):
            inliers = costs[:, 0] < _INLIER**2
            used = np.column_stack([inliers, inliers, inliers & (costs[:, 1] < _INLIER**2)])
            point = _most_likely(*own, (used * weights[views, i])[None])
            costs = _misses(point, *own, weights[views, i])[0]
        if inliers.sum() >= max(2, _LEAST_SHARE * len(views)):
            points[i], agreeing[views, i] = point[0], inliers
    return points, agreeing


def _most_likely(axes: Floats, places: Floats, weights: Floats) -> Floats:
    """Eq. 6: (H,3) points, for H sets of (V,3) inverse variances."""
    rows, weights = axes.reshape(-1, 3), weights.reshape(len(weights), -1)
    curvatures = (rows.T * weights[:, None]) @ rows + 1e-9 * np.eye(3)
    return np.asarray(
        np.linalg.solve(curvatures, ((weights * places.ravel()) @ rows)[..., None])[..., 0]
    )


def _misses(points: Floats, axes: Floats, places: Floats, weights: Floats) -> Floats:
    """(H,V,2): squared deviations in the image, and in depth."""
    squares = weights * (np.einsum("vij,hj->hvi", axes, points) - places) ** 2
    return np.dstack([squares[..., 0] + squares[..., 1], squares[..., 2]])
