"""Put another scheme's points on the built-in shape model, from their 2D labels alone.

Each point follows one built-in point, its anchor, at a fixed offset. Faces of known pose see that
offset from several sides, and the skin settles what depth they leave open.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from pifa.arrays import Flags, Floats, Integers
from pifa.geometry.contour import sliding_points
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.geometry.surface import nearest_normals, surface

SAME_POINT = 5.0  # mm between two points that count as one
_OUTLIER = 6.0  # mm off, at which a label has half its weight
_COST_OF_DISTANCE = 0.05  # of two anchors that explain the labels equally, the nearer wins
_COST_OF_SLIDING = 0.15  # mm: an ear is seen only from where sliding changes nothing
_PULL_OF_SKIN = 0.02  # as a share of the labels' own weight


class Placement(NamedTuple):
    """Of N points."""

    anchors: Integers
    sliding: Flags
    """Whether it follows the outline, as its anchor on the jaw can."""
    offsets: Floats
    """(N,3) millimetres."""
    noise: Floats
    """(N,): the labels' typical distance from there, in millimetres."""

    def matches(self, model: ShapeModel) -> dict[int, int]:
        """For each built-in point, the one of these that is the same as it, if any."""
        usual = self.offsets - model.contour_offsets[self.anchors]
        gaps = np.minimum(np.linalg.norm(self.offsets, axis=1), np.linalg.norm(usual, axis=1))
        nearest = {int(self.anchors[i]): int(i) for i in np.argsort(-gaps) if gaps[i] < SAME_POINT}
        return dict(sorted((own, built_in) for built_in, own in nearest.items()))


def place_points(
    model: ShapeModel,
    state: FaceState,
    labels: Floats,
    known: dict[int, int],
) -> Placement:
    """Place (n,N,2) labels on faces of this pose and shape. `known` gives some points' anchors."""
    count, jaw = model.landmarks, np.flatnonzero(sliding_points(model.paths))
    fixed = state.points(model)
    bare = model._replace(contour_offsets=np.zeros((count, 3)))
    # The candidates: each point on the outline, and then each point as it is fixed on the head.
    seen = np.hstack([state.contour_points(bare)[:, jaw], fixed])
    anchors = np.r_[jaw, np.arange(count)]
    scales, axes = state.scale, state.rotation[:, :2]

    rows = []
    for point in range(labels.shape[1]):
        faces = np.isfinite(labels[:, point, 0])
        allowed = np.flatnonzero(anchors == known[point] if point in known else anchors >= 0)
        gaps = (labels[faces, point, None] - seen[faces][:, allowed]) / scales[faces, None, None]
        offsets, curvatures, misses = _fit_offsets(gaps, axes[faces])
        costs = _COST_OF_DISTANCE * np.linalg.norm(offsets, axis=1)
        best = np.argmin(misses + costs + _COST_OF_SLIDING * (allowed < len(jaw)))
        anchor, offset = anchors[allowed[best]], offsets[best]
        if point not in known and np.linalg.norm(offset) > SAME_POINT:
            offset = _near_skin(model.mean[anchor] + offset, curvatures[best]) - model.mean[anchor]
        rows.append((anchor, allowed[best] < len(jaw), offset, misses[best]))
    return Placement(*map(np.array, zip(*rows, strict=True)))


def _fit_offsets(gaps: Floats, axes: Floats) -> tuple[Floats, Floats, Floats]:
    """For (n,C,2) gaps from C candidates: offsets, how well each axis is seen, and what is left."""
    left = gaps - np.median(gaps, axis=0)
    for _ in range(4):
        weights = 1 / (1 + (left**2).sum(axis=2) / _OUTLIER**2)
        weights /= weights.sum(axis=0)
        curvatures = np.tensordot(weights.T, axes.mT @ axes, 1) + 0.01 * np.eye(3)
        gradients = np.einsum("nc,nci->ci", weights, gaps @ axes)
        offsets = np.linalg.solve(curvatures, gradients[..., None])[..., 0]
        left = gaps - offsets @ axes.mT
    return offsets, curvatures, np.median(np.linalg.norm(left, axis=2), axis=0)


def _near_skin(point: Floats, curvature: Floats) -> Floats:
    """The point, moved towards the skin along the directions that the labels do not fix."""
    steps = surface()[0] - point
    step = steps[((steps @ curvature) * steps).sum(axis=1).argmin()]
    return np.asarray(
        point + np.linalg.solve(curvature + _PULL_OF_SKIN * np.eye(3), _PULL_OF_SKIN * step)
    )


def symmetric(
    placement: Placement, model: ShapeModel, mirror: Integers, own: Integers
) -> Placement:
    """Each point as its twin's mirror image. `mirror` pairs the model's points, `own` these."""
    anchors, sliding, noise = placement.anchors.copy(), placement.sliding.copy(), placement.noise
    places = model.mean[anchors] + placement.offsets
    places = (places + places[own] * (-1, 1, 1)) / 2
    for point, twin in enumerate(own):
        if point < twin:
            anchors[twin], sliding[twin] = mirror[anchors[point]], sliding[point]
        elif point == twin and mirror[anchors[point]] != anchors[point]:
            middle = np.flatnonzero(mirror == np.arange(len(mirror)))
            anchors[point] = middle[
                np.linalg.norm(model.mean[middle] - places[point], axis=1).argmin()
            ]
            sliding[point] = False
    return Placement(anchors, sliding, places - model.mean[anchors], (noise + noise[own]) / 2)


def infer_mirror(places: Floats) -> Integers | None:
    """(N,): each point's twin across the middle of the face, or None if some have none."""
    gaps = np.linalg.norm((places[:, None] - places * (-1, 1, 1)) * (1, 1, 0.3), axis=2)
    twins = linear_sum_assignment(gaps**2)[1]
    return (
        twins
        if is_symmetric(places, twins) and (twins[twins] == np.arange(len(twins))).all()
        else None
    )


def is_symmetric(places: Floats, mirror: Integers) -> bool:
    gaps = (places - places[mirror] * (-1, 1, 1)) * (1, 1, 0.3)  # depth is the least sure
    return bool(np.linalg.norm(gaps, axis=1).max() < 2.5 * SAME_POINT)


def extended_model(model: ShapeModel, placement: Placement) -> ShapeModel:
    """A model of the placed points, followed by the built-in model's own."""
    anchors, sliding, offsets = placement.anchors, placement.sliding, placement.offsets
    count, places = len(anchors), model.mean[anchors] + offsets
    near = np.linalg.norm(offsets, axis=1, keepdims=True) < SAME_POINT
    normals = np.where(near, model.normals[anchors], nearest_normals(places))
    return ShapeModel(
        mean=np.concatenate([places, model.mean]),
        basis=np.hstack([model.basis[:, anchors], model.basis]),
        normals=np.concatenate([normals, model.normals]),
        paths=np.where(sliding[:, None], count + model.paths[anchors], np.arange(count)[:, None]),
        contour_offsets=offsets * sliding[:, None],
    ).checked(count)
