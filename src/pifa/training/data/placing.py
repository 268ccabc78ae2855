"""Put another scheme's points on the built-in shape model, from their 2D labels alone.

Each point follows one built-in point, its anchor, at a fixed offset. Faces of known pose show that
offset from several sides. If they leave its depth open, the point is taken to lie on the skin.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.geometry.contour import sliding_points
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.geometry.surface import nearest_normals, surface
from pifa.training.data.symmetry import MIRROR

_SAME_POINT = 5.0  # mm between two points that count as one
_OUTLIER = 6.0  # mm off, at which a label has half its weight
_REWEIGHTINGS = 4
_RIDGE = 0.01  # keeps an offset small along a direction that no face shows
# Of two anchors that explain the labels equally well, the nearer one wins, and a fixed one wins
# over a sliding one. An ear, say, is seen only from where sliding would change nothing.
_COST_OF_DISTANCE = 0.05  # for each millimetre of offset
_COST_OF_SLIDING = 0.15  # mm
_PULL_OF_SKIN = 0.02  # as a share of the labels' weight


class Placement(NamedTuple):
    """Where N points lie on the built-in shape model."""

    anchors: Integers
    """(N,): the built-in point that each one follows."""
    sliding: Flags
    """(N,): whether it follows the outline, as an anchor on the jaw can."""
    offsets: Floats
    """(N,3) millimetres from the anchor."""
    noise: Floats
    """(N,): the labels' typical distance from there, in millimetres."""

    def places(self, model: ShapeModel) -> Floats:
        """(N,3): the points on the mean head."""
        return model.mean[self.anchors] + self.offsets

    def matches(self, model: ShapeModel) -> dict[int, int]:
        """The points that are the same as their anchor, each with that built-in point."""
        from_contour = self.offsets - model.contour_offsets[self.anchors]
        gaps = np.minimum(
            np.linalg.norm(self.offsets, axis=1), np.linalg.norm(from_contour, axis=1)
        )
        # The nearest point comes last, so it is the one that its anchor keeps.
        nearest = {int(self.anchors[i]): int(i) for i in np.argsort(-gaps) if gaps[i] < _SAME_POINT}
        return dict(sorted((point, built_in) for built_in, point in nearest.items()))


class _Offsets(NamedTuple):
    """One point's offsets from each of C candidate anchors."""

    offsets: Floats
    """(C,3) millimetres."""
    hessians: Floats
    """(C,3,3): how well the labels fix each direction."""
    residuals: Floats
    """(C,): the median distance of the labels from where the offset puts the point."""


def place_points(
    model: ShapeModel, state: FaceState, labels: Floats, known: dict[int, int]
) -> Placement:
    """Place (n,N,2) labels on faces of this pose and shape. `known` gives some points' anchors."""
    # The candidates are each jaw point as it slides on the outline, and then each fixed point.
    jaw = np.flatnonzero(sliding_points(model.paths))
    without_offsets = model._replace(contour_offsets=np.zeros((model.landmarks, 3)))
    candidates = np.hstack([state.contour_points(without_offsets)[:, jaw], state.points(model)])
    anchors = np.r_[jaw, np.arange(model.landmarks)]
    slides = np.arange(len(anchors)) < len(jaw)

    count = labels.shape[1]
    chosen, offsets, noise = np.empty(count, int), np.empty((count, 3)), np.empty(count)
    for point in range(count):
        labelled = np.isfinite(labels[:, point, 0])
        allowed = np.flatnonzero(anchors == known[point] if point in known else anchors >= 0)
        pixels = labels[labelled, point, None] - candidates[labelled][:, allowed]
        fit = _fit_offsets(pixels / state.scale[labelled, None, None], state.rotation[labelled, :2])
        distances = np.linalg.norm(fit.offsets, axis=1)
        best = np.argmin(
            fit.residuals + _COST_OF_DISTANCE * distances + _COST_OF_SLIDING * slides[allowed]
        )
        chosen[point], noise[point] = allowed[best], fit.residuals[best]
        offsets[point] = fit.offsets[best]
        if point not in known and distances[best] > _SAME_POINT:
            origin = model.mean[anchors[chosen[point]]]
            offsets[point] = _near_skin(origin + offsets[point], fit.hessians[best]) - origin
    return Placement(anchors[chosen], slides[chosen], offsets, noise)


def _fit_offsets(gaps: Floats, axes: Floats) -> _Offsets:
    """The 3D offsets that explain (n,C,2) millimetre gaps, seen along (n,2,3) image axes.

    This is iteratively reweighted least squares, so that a few wrong labels count for little.
    """
    residuals = gaps - np.median(gaps, axis=0)
    for _ in range(_REWEIGHTINGS):
        weights = 1 / (1 + (residuals**2).sum(axis=2) / _OUTLIER**2)
        weights /= weights.sum(axis=0)
        hessians = np.tensordot(weights.T, axes.mT @ axes, 1) + _RIDGE * np.eye(3)
        gradients = np.einsum("nc,nci->ci", weights, gaps @ axes)
        offsets = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        residuals = gaps - offsets @ axes.mT
    return _Offsets(offsets, hessians, np.median(np.linalg.norm(residuals, axis=2), axis=0))


def _near_skin(point: Floats, hessian: Floats) -> Floats:
    """The point, moved towards the skin along the directions that the labels do not fix."""
    skin, _ = surface()
    steps = skin - point
    cheapest = steps[((steps @ hessian) * steps).sum(axis=1).argmin()]
    move = np.linalg.solve(hessian + _PULL_OF_SKIN * np.eye(3), _PULL_OF_SKIN * cheapest)
    return np.asarray(point + move)


def symmetrized(
    placement: Placement, twins: Integers, model: ShapeModel, anchor_twins: Integers
) -> Placement:
    """The placement with each point exactly at the mirror image of its twin.

    `twins` pairs the placed points, and `anchor_twins` pairs the model's.
    """
    anchors, sliding = placement.anchors.copy(), placement.sliding.copy()
    places = placement.places(model)
    places = (places + places[twins] * MIRROR) / 2
    midline = np.flatnonzero(anchor_twins == np.arange(len(anchor_twins)))
    for point, twin in enumerate(twins):
        if point < twin:
            anchors[twin], sliding[twin] = anchor_twins[anchors[point]], sliding[point]
        elif point == twin and anchors[point] not in midline:
            # A point on the midline must also follow one that is on it.
            distances = np.linalg.norm(model.mean[midline] - places[point], axis=1)
            anchors[point], sliding[point] = midline[distances.argmin()], False
    noise = (placement.noise + placement.noise[twins]) / 2
    return Placement(anchors, sliding, places - model.mean[anchors], noise)


def extended_model(model: ShapeModel, placement: Placement) -> ShapeModel:
    """A shape model of the placed points, followed by all the points of the built-in `model`."""
    anchors, sliding = placement.anchors, placement.sliding[:, None]
    count, places = len(anchors), placement.places(model)
    on_anchor = np.linalg.norm(placement.offsets, axis=1, keepdims=True) < _SAME_POINT
    normals = np.where(on_anchor, model.normals[anchors], nearest_normals(places))
    return ShapeModel(
        mean=np.concatenate([places, model.mean]),
        basis=np.hstack([model.basis[:, anchors], model.basis]),
        normals=np.concatenate([normals, model.normals]),
        paths=np.where(sliding, count + model.paths[anchors], np.arange(count)[:, None]),
        contour_offsets=placement.offsets * sliding,
    ).checked(count)
