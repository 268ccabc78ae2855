"""What a network layer of the cascade is trained to get right. Lengths are in window sides."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, pad

from pifa.arrays import Floats, Integers
from pifa.geometry.contour import slide
from pifa.geometry.shape_model import ShapeModel
from pifa.outputs import STATE_AND_SCORE, Outputs
from pifa.training.data.faces import Faces
from pifa.training.scoring import FAILURE

# Each term's weight, beside the posed points' mean error.
_ROTATION_WEIGHT = 0.02  # the points alone would let a change of shape stand in for a turn
_SHAPE_WEIGHT = 0.0005  # its error is in millimetres, and a window is about 160 of those
_SCORE_WEIGHT = 0.02
_GAP_WEIGHT = 0.8
_MOVE_WEIGHT = 0.08  # keeps the moves small, so that the shape model explains what it can
_FLAG_WEIGHT = 0.04
_DEPTH_WEIGHT = 0.4  # 2D labels tell depth less surely than position

_SCORE_STEEPNESS = 3  # gentle enough that the score also ranks the good fits
_NEIGHBOURS = 2
_SMOOTHING = 1e-6  # gives a length a gradient at zero
_TINY = 1e-20


class LayerLoss(NamedTuple):
    total: Tensor
    errors: Tensor
    """(n,): each face's mean distance from its fitted points."""


def layer_loss(
    outputs: Outputs, values: Tensor, labels: Faces, model: ShapeModel, zoom: float
) -> LayerLoss:
    """The loss of a network's (m,1,1,C) values. The labelled faces come before the non-faces."""
    of_all_crops = outputs.split(values.flatten(1))
    predicted = {name: part[: len(labels.images)] for name, part in of_all_crops.items()}
    mean, basis = _tensor(model.mean[: model.tracked]), _tensor(model.basis[:, : model.tracked])
    shapes = mean + torch.tensordot(predicted["coefficients"], basis, 1)
    scale, rotation = nearest_rotations(predicted["axes"])
    pose = _Pose(scale, rotation, predicted["translation"])
    wanted_shapes = _tensor(labels.shapes)
    wanted_pose = _Pose(**{name: _tensor(part) for name, part in vars(labels.projection).items()})

    misses = pose.apply(shapes) - wanted_pose.apply(wanted_shapes)
    errors = _lengths(misses[..., :2]).mean(1).detach()
    wanted_scores = torch.zeros(len(values))
    wanted_scores[: len(errors)] = 1 / (1 + (errors * zoom / FAILURE) ** _SCORE_STEEPNESS)
    terms = [
        _lengths(misses * torch.tensor([1, 1, _DEPTH_WEIGHT])).mean(),
        _ROTATION_WEIGHT * _lengths((pose.rotation - wanted_pose.rotation).flatten(1)).mean(),
        _SHAPE_WEIGHT * _lengths(shapes - wanted_shapes).mean(),
        _SCORE_WEIGHT * binary_cross_entropy_with_logits(of_all_crops["score"], wanted_scores),
    ]
    given = _Given(labels, model, pose, shapes, predicted["coefficients"])
    details = [name for name in predicted if name not in STATE_AND_SCORE]
    terms += [_DETAIL_LOSSES[name](predicted[name], given) for name in details]
    return LayerLoss(total=100 * torch.stack(terms).sum(), errors=errors)


def nearest_rotations(axes: Tensor) -> tuple[Tensor, Tensor]:
    """`geometry.state.nearest_rotations`, with gradients."""
    x, y = axes[:, 0], axes[:, 1]
    normal = normalize(torch.linalg.cross(x, y), dim=1, eps=_TINY)
    first = x + torch.linalg.cross(y, normal)
    scales, first = first.norm(dim=1) / 2, normalize(first, dim=1, eps=_TINY)
    return scales, torch.stack([first, torch.linalg.cross(normal, first), normal], dim=1)


class _Pose(NamedTuple):
    """A `Projection` of tensors."""

    scale: Tensor
    rotation: Tensor
    translation: Tensor

    def apply(self, shapes: Tensor) -> Tensor:
        """(n,P,3): the points in the window, and their depth."""
        shifts = pad(self.translation[:, None], (0, 1))
        return self.scale[:, None, None] * shapes @ self.rotation.mT + shifts


class _Given(NamedTuple):
    """What the loss of a detail may use, besides that detail's values."""

    labels: Faces
    """Their points and projections are in the window, and their shapes in millimetres."""
    model: ShapeModel
    # The rest is what the network predicts.
    pose: _Pose
    shapes: Tensor
    coefficients: Tensor


def _move_loss(moves: Tensor, given: _Given) -> Tensor:
    model = given.model
    to_outline = _contour_shifts(given.pose.rotation, given.coefficients, model)
    contour = given.pose.apply(given.shapes[:, : model.landmarks] + to_outline)[..., :2]
    error = _contour_loss(contour + moves, given.labels.contour_points, model)
    return error + _MOVE_WEIGHT * _lengths(moves).mean()


# Every detail in `LAYER_OUTPUTS` needs its loss here. The values are not decoded: a probability
# comes as log odds, and a displacement in window sides.
_DETAIL_LOSSES: dict[str, Callable[[Tensor, _Given], Tensor]] = {
    "move": _move_loss,
    "turned": lambda logits, given: _FLAG_WEIGHT * _flag_loss(logits, given.labels.turned),
    "covered": lambda logits, given: _FLAG_WEIGHT * _flag_loss(logits, given.labels.covered),
}


def _contour_loss(points: Tensor, labels: Floats, model: ShapeModel) -> Tensor:
    """The error of each labelled contour point, and of its gaps to its neighbours.

    The labels of close points err together, so the gap between two lids or lips is known best.
    """
    wanted, beside = _tensor(labels), _neighbours(model)
    misses, known = points - wanted.nan_to_num(), wanted[..., 0].isfinite()
    gaps = _lengths(misses[:, :, None] - misses[:, beside]) * known[..., None] * known[:, beside]
    return (_lengths(misses) * known).mean() + _GAP_WEIGHT * gaps.mean()


def _flag_loss(logits: Tensor, labels: Floats) -> Tensor:
    """Cross-entropy with flags that are 0, 1, or NaN where they are not known."""
    flags = _tensor(labels)
    return binary_cross_entropy_with_logits(logits, flags.nan_to_num(), flags.isfinite().float())


def _neighbours(model: ShapeModel) -> Integers:
    """(N,_NEIGHBOURS): the landmarks that are nearest to each."""
    points = model.mean[: model.landmarks]
    by_distance = np.argsort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)
    return by_distance[:, 1 : 1 + _NEIGHBOURS]


def _contour_shifts(rotations: Tensor, coefficients: Tensor, model: ShapeModel) -> Tensor:
    """(n,N,3) millimetres from each landmark to its contour point, as constants."""
    heads = model.mean + np.tensordot(coefficients.detach().numpy(), model.basis, 1)
    marked = [
        slide(rotation, head, model.paths, model.contour_offsets)
        for rotation, head in zip(rotations.detach().double().numpy(), heads, strict=True)
    ]
    return _tensor(np.array(marked) - heads[:, : model.landmarks])


def _lengths(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + _SMOOTHING).sqrt()


def _tensor(array: Floats) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
