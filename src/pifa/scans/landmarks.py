"""A scan's 3D landmarks, from its renders (MVFA, section 3)."""

from typing import NamedTuple

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Flags, Floats
from pifa.geometry.contour import sliding_points
from pifa.geometry.shape_model import ShapeModel
from pifa.scans.estimating import Observations, PointEstimates, estimate_points
from pifa.scans.views import PIXELS_PER_MM, VIEWS, Renders, transformed, view_box

_MIN_SCORE = 0.5
# Millimetres to each side of a point, over which the surface's steepness and its normal are
# measured, and within which it is searched for.
_STEEPNESS_OVER, _NORMAL_OVER, _SEARCH_OVER = 2, 7, 2
_USUAL_NORMAL_WEIGHT = 1e-3  # the shape model's normal stands in where no view gives one
_HOLE_DEPTH = 15.0  # mm behind a point, from which what is seen there is not its surface
_HOLE_VOTES = 0.4  # the share of a point's views that must see through it, for it to be in a hole
_OFF_SURFACE = 13.0  # mm. An aligner can put a point of the jaw nearly so far from the skin
_MIN_AGREEMENT = 0.6


class Landmarks(NamedTuple):
    points: Floats
    """(N,3), in the scan's frame. NaN for those that cannot be trusted."""
    normals: Floats
    """(N,3), in the same frame."""
    upright: Floats
    """(N,3): the points on the upright head, in millimetres."""
    fault: str | None
    """Why a shape model should not learn from them."""


class _Fault(NamedTuple):
    cause: str
    points: Flags
    """(N,): those that it puts in doubt."""


def find_points(renders: Renders, aligner: Aligner) -> Floats:
    """(V,N,2) pixels, NaN where the head hides a point or the aligner has failed."""
    model, found = aligner.model.shape_model, []
    for image, view in zip(renders.images, VIEWS, strict=True):
        (face,) = aligner(image, [view_box(model.mean[: model.tracked], view.yaw, view.pitch)])
        is_unknown = face.self_occluded[:, None] | (face.score < _MIN_SCORE)
        found.append(np.where(is_unknown, np.nan, face.points))
    return np.array(found)


def landmarks_of(renders: Renders, found: Floats, head: Floats, aligner: Aligner) -> Landmarks:
    """The 3D landmarks for what `find_points` found on a mesh with this head frame."""
    model, to_scan = aligner.model.shape_model, np.linalg.inv(head)
    usual_normals = model.normals[: model.landmarks]
    estimates = estimate_points(_observations(renders, found), np.random.default_rng(0))
    estimates = estimates._replace(points=_onto_surface(estimates.points, usual_normals, renders))

    normals = _normals(renders, estimates) + _USUAL_NORMAL_WEIGHT * usual_normals
    normals = normals @ to_scan[:3, :3].T
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    holes, was_found = _holes(renders, estimates, model), np.isfinite(found[..., 0])
    fault = _fault(estimates, holes, was_found, aligner.model.scheme.names)
    upright = (
        np.where(fault.points[:, None], np.nan, estimates.points) if fault else estimates.points
    )
    return Landmarks(
        transformed(upright, to_scan), normals, upright, fault.cause if fault else None
    )


def _observations(renders: Renders, found: Floats) -> Observations:
    origins = transformed(np.zeros((1, 3)), renders.cameras)
    positions = (np.dstack([found, renders.depths_at(found)]) - origins) / PIXELS_PER_MM
    # The steeper side counts, so that an edge or a fold is taken as steep.
    gradients = np.abs(renders.depth_gradients(found, _STEEPNESS_OVER)).max(axis=0)
    return Observations(renders.rotations, positions, gradients)


def _onto_surface(points: Floats, normals: Floats, renders: Renders) -> Floats:
    """Move the (N,3) points that float just above the skin down onto it.

    An aligner may put a point in the air in every view alike, as over a low bridge of the nose.
    The view that faces a point most squarely tells how far below it the skin is.
    """
    lines_of_sight = renders.rotations[:, 2]
    squarest = (lines_of_sight @ normals.T).argmin(axis=0)
    heights = renders.clearances_mm(points, _SEARCH_OVER)[squarest, np.arange(len(points))]
    floats = (heights > 0) & (heights < _OFF_SURFACE)
    return np.where(floats[:, None], points + heights[:, None] * lines_of_sight[squarest], points)


def _normals(renders: Renders, estimates: PointEstimates) -> Floats:
    """(N,3) outward normals on the upright head, of any length."""
    pixels = transformed(estimates.points, renders.cameras)[..., :2]
    gradients = renders.depth_gradients(pixels, _NORMAL_OVER).mean(axis=0)
    in_views = np.dstack([gradients, -np.ones(estimates.inliers.shape)])
    # A view that sees the surface at a slant has a long vector here, and should count for little.
    in_views *= estimates.inliers[..., None] / (in_views**2).sum(axis=2, keepdims=True) ** 2
    return np.asarray(np.nansum(in_views @ renders.rotations, axis=0))


def _holes(renders: Renders, estimates: PointEstimates, model: ShapeModel) -> Flags:
    """(N,): the points at which the mesh has no surface."""
    points, inliers = estimates.points, estimates.inliers
    has_surface = renders.clearances_mm(points, _SEARCH_OVER) < _HOLE_DEPTH
    is_seen_through = (inliers & ~has_surface).sum(axis=0) > _HOLE_VOTES * inliers.sum(axis=0)
    is_far = renders.distances_mm(points, _SEARCH_OVER) > _OFF_SURFACE
    # The jaw is seen edge-on, so seeing past it is no sign of a hole.
    on_jaw, is_known = sliding_points(model.paths), np.isfinite(points[:, 0])
    return np.asarray((is_seen_through & ~on_jaw) | (is_far & is_known))


def _fault(
    estimates: PointEstimates, holes: Flags, was_found: Flags, names: tuple[str, ...]
) -> _Fault | None:
    """The gravest thing that is wrong. `was_found` (V,N) says which points each view gave."""
    lost, every_point = np.isnan(estimates.points[:, 0]), np.ones(len(names), bool)
    if (share := was_found.any(axis=1).mean()) < _MIN_AGREEMENT:
        return _Fault(f"the face was aligned in only {share:.0%} of the views", every_point)
    if (share := estimates.inliers.sum() / was_found.sum()) < _MIN_AGREEMENT:
        return _Fault(f"only {share:.0%} of the views' points agree", every_point)
    if holes.any():
        return _Fault(f"the mesh has a hole at {', '.join(np.compress(holes, names))}", holes)
    if lost.any():
        return _Fault(f"the views do not agree on {', '.join(np.compress(lost, names))}", lost)
    return None
