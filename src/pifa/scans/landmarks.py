"""A scan's 3D landmarks, from its renders (MVFA, section 3)."""

from itertools import product
from typing import NamedTuple

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Flags, Floats, Pixels
from pifa.geometry.contour import sliding_points
from pifa.geometry.mesh import Mesh
from pifa.scans.estimating import Sightings, estimate_points
from pifa.scans.orienting import PIXELS_PER_MM, SIZE, view_box, view_camera
from pifa.scans.render import render

VIEWS = list(product(range(-60, 61, 15), (-15, 0, 15)))
"""Yaw and pitch."""
_SLOPE_OVER, _NORMAL_OVER, _HOLE_OVER = 2, 7, 2  # millimetres to each side
_HOLE = 15.0  # mm behind a point, from which what is seen there is not its surface
_OFF_SURFACE = 13.0  # mm. An aligner can put a point of the jaw nearly so far from the skin
_LEAST_AGREEMENT = 0.6


class Renders(NamedTuple):
    cameras: Floats
    """(V,3,4), from the upright head."""
    images: list[Pixels]
    depths: Floats


class Landmarks(NamedTuple):
    points: Floats
    """(N,3), in the scan's own frame. NaN for those that cannot be trusted."""
    normals: Floats
    upright: Floats
    """(N,3): the points on the upright head, in millimetres."""
    fault: str | None
    """Why a shape model should not learn from them."""


def render_views(mesh: Mesh, head: Floats) -> Renders:
    images, depths = zip(
        *(render(mesh, view_camera(head, *view), SIZE) for view in VIEWS), strict=True
    )
    return Renders(
        np.array([view_camera(np.eye(4), *view) for view in VIEWS]), [*images], np.array(depths)
    )


def find_points(renders: Renders, aligner: Aligner) -> Floats:
    """(V,N,2) pixels, NaN where the head hides a point or the aligner has failed."""
    model, found = aligner.model.shape_model, []
    for image, view in zip(renders.images, VIEWS, strict=True):
        (face,) = aligner(image, [view_box(model.mean[: len(model.normals)], *view)])
        found.append(
            np.where(face.self_occluded[:, None] | (face.score < 0.5), np.nan, face.points)
        )
    return np.array(found)


def landmarks_of(renders: Renders, found: Floats, head: Floats, aligner: Aligner) -> Landmarks:
    axes, shifts = renders.cameras[..., :3] / PIXELS_PER_MM, renders.cameras[:, None, :, 3]
    places = (np.dstack([found, _depths_at(renders.depths, found)]) - shifts) / PIXELS_PER_MM
    # The steeper side's, so that an edge or a fold counts as steep.
    slopes = np.abs(_slopes(renders.depths, found, _SLOPE_OVER)).max(axis=0)
    points, agreeing = estimate_points(Sightings(axes, places, slopes), np.random.default_rng(0))
    model = aligner.model.shape_model
    points = _onto_surface(points, model.normals[: len(points)], renders)

    seen = points @ renders.cameras[..., :3].mT + shifts
    slopes = _slopes(renders.depths, seen[..., :2], _NORMAL_OVER).mean(axis=0)
    tilts = np.dstack([slopes, -np.ones(agreeing.shape)])
    # A view counts the more, the more squarely it sees the surface.
    tilts *= agreeing[..., None] / (tilts**2).sum(axis=2, keepdims=True) ** 2
    normals = np.nansum(tilts @ axes, axis=0)
    normals += 1e-3 * model.normals[: len(normals)]
    back = np.linalg.inv(head)
    normals = normals @ back[:3, :3].T
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    # The jaw is seen edge-on, so what lies behind it tells nothing.
    holes = _seen_through(renders.depths, seen, agreeing) & ~sliding_points(model.paths)
    holes |= _gaps(renders.depths, seen) > _OFF_SURFACE
    sighted, names = np.isfinite(found[..., 0]), aligner.model.scheme.names
    fault, unsure = _fault(points, holes, agreeing, sighted, names)
    points[unsure] = np.nan
    return Landmarks(points @ back[:3, :3].T + back[:3, 3], normals, points, fault)


def _onto_surface(points: Floats, normals: Floats, renders: Renders) -> Floats:
    """Move the (N,3) points that float just above the skin down onto it.

    An aligner may put a point in the air in every view alike, as over a low bridge of the nose.
    The view that faces a point most squarely tells how far below it the skin is.
    """
    sights = renders.cameras[:, 2, :3] / PIXELS_PER_MM
    squarest = (sights @ normals.T).argmin(axis=0)
    seen = points @ renders.cameras[..., :3].mT + renders.cameras[:, None, :, 3]
    heights = (_nearest_depths(renders.depths, seen) - seen[..., 2]) / PIXELS_PER_MM
    heights = heights[squarest, np.arange(len(points))]
    floating = (heights > 0) & (heights < _OFF_SURFACE)
    return np.where(floating[:, None], points + heights[:, None] * sights[squarest], points)


def _nearest_depths(depths: Floats, seen: Floats) -> Floats:
    """(V,N): the depth of the nearest surface close round each point, in each view."""
    steps = _HOLE_OVER * PIXELS_PER_MM * np.array([*product((-1, 0, 1), repeat=2)])
    return np.asarray(np.fmin.reduce([_depths_at(depths, seen[..., :2] + step) for step in steps]))


def _depths_at(depths: Floats, places: Floats) -> Floats:
    """(V,N), at (V,N,2) pixels. NaN off the surface."""
    columns, rows = np.rint(np.nan_to_num(places)).astype(int).clip(0, SIZE - 1).transpose(2, 0, 1)
    found = depths[np.arange(len(depths))[:, None], rows, columns]
    return np.where(np.isfinite(found + places[..., 0]), found, np.nan)


def _slopes(depths: Floats, places: Floats, over: float) -> Floats:
    """(2,V,N,2): ahead of each place, and behind it."""
    steps, here = over * PIXELS_PER_MM * np.eye(2), _depths_at(depths, places)
    sides = [
        np.dstack([sign * (_depths_at(depths, places + sign * step) - here) for step in steps])
        for sign in (1, -1)
    ]
    return np.array(sides) / (over * PIXELS_PER_MM)


def _gaps(depths: Floats, seen: Floats) -> Floats:
    """(N,) millimetres to the nearest surface that any view shows. NaN for a missing point."""
    steps = 2 * PIXELS_PER_MM * np.array([*product(range(-2, 3), repeat=2)])
    gaps = [
        np.hypot(_depths_at(depths, seen[..., :2] + step) - seen[..., 2], np.hypot(*step))
        for step in steps
    ]
    return np.asarray(
        np.nan_to_num(gaps, nan=1e9).min(axis=(0, 1)) / PIXELS_PER_MM + 0 * seen[0, :, 0]
    )


def _seen_through(depths: Floats, seen: Floats, agreeing: Flags) -> Flags:
    """(N,): where most views that see a point see no surface near it, but what lies behind."""
    through = ~(_nearest_depths(depths, seen) < seen[..., 2] + _HOLE * PIXELS_PER_MM)
    return np.asarray((through & agreeing).sum(axis=0) > 0.4 * agreeing.sum(axis=0))


def _fault(
    points: Floats, holes: Flags, agreeing: Flags, sighted: Flags, names: tuple[str, ...]
) -> tuple[str | None, Flags]:
    """What is wrong, and which points it touches."""
    lost, every = np.isnan(points[:, 0]), np.ones(len(points), bool)
    if (aligned := sighted.any(axis=1).mean()) < _LEAST_AGREEMENT:
        return f"the face was aligned in only {aligned:.0%} of the views", every
    if (share := agreeing.sum() / sighted.sum()) < _LEAST_AGREEMENT:
        return f"only {share:.0%} of the views' points agree", every
    if holes.any():
        return f"the mesh has a hole at {', '.join(np.compress(holes, names))}", holes
    if lost.any():
        return f"the views do not agree on {', '.join(np.compress(lost, names))}", lost
    return None, lost
