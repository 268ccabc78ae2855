"""What a network layer of the cascade is trained to get right. Lengths are in window sides."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from pifa.outputs import STATE_AND_SCORE
from pifa.training.networks.face_table import Labels
from pifa.training.networks.head_model import HeadModel, Look
from pifa.training.scoring import FAILURE

PRESUMED_CLEAR = 1 / 128
"""The `covered` label of a point that nobody has checked.

It counts for little against a network that sees otherwise, which can so learn real hands and hair
from pasted ones.
"""

# Each term's weight, beside the posed points' mean error.
_ROTATION_WEIGHT = 0.02  # the points alone would let a change of shape stand in for a turn
_SHAPE_WEIGHT = 0.0005  # its error is in millimetres, and a window is about 160 of those
_SCORE_WEIGHT = 0.02
_GAP_WEIGHT = 0.8
_MOVE_WEIGHT = 0.08  # keeps the moves small, so that the shape model explains what it can
_TURNED_WEIGHT, _COVERED_WEIGHT, _BLENDSHAPE_WEIGHT = 0.04, 0.05, 0.2
_IRIS_WEIGHT = 0.15  # each of the two then counts as much as five landmarks
_DEPTH_WEIGHT = 0.4  # 2D labels tell depth less surely than position
_PRESUMPTION_WEIGHT, _SUSPECTED_FROM = 0.1, -0.5  # the second is in log odds

_SCORE_STEEPNESS = 3  # gentle enough that the score also ranks the good fits
_SMOOTHING = 1e-6  # gives a length a gradient at zero
_PLACES = "move", "irises"


def layer_loss(looks: list[Look], labels: Labels, head: HeadModel, zoom: float) -> Tensor:
    """The loss of a global head's look, and of the local head's after it if there is one."""
    first, last = looks[0], looks[-1]
    loss = state_loss(first, labels, zoom) + detail_loss(last, labels, head)
    if last is not first:
        loss = loss + detail_loss(first, labels, head, _PLACES)
    if "move" in first.values:
        loss = loss + _MOVE_WEIGHT * _lengths(first.values["move"]).mean()
    return loss


def point_errors(look: Look, labels: Labels) -> Tensor:
    """(n,): each face's mean distance from its fitted points."""
    return _lengths(look.points[..., :2] - labels.points).mean(1).detach()


def state_loss(look: Look, labels: Labels, zoom: float) -> Tensor:
    """Of the pose, the shape and the score."""
    in_depth = _DEPTH_WEIGHT * (look.points[..., 2] - labels.depths)
    misses = torch.cat([look.points[..., :2] - labels.points, in_depth[..., None]], 2)
    of_faces = (
        _lengths(misses).mean(1)
        + _ROTATION_WEIGHT * _lengths((look.rotation - labels.rotation).flatten(1))
        + _SHAPE_WEIGHT * _lengths(look.shapes - labels.shapes).mean(1)
    )
    scores = labels.is_face / (
        1 + (point_errors(look, labels) * zoom / FAILURE) ** _SCORE_STEEPNESS
    )
    scoring = binary_cross_entropy_with_logits(look.values["score"], scores)
    return (labels.is_face * of_faces).mean() + _SCORE_WEIGHT * scoring


def detail_loss(
    look: Look, labels: Labels, head: HeadModel, only: Iterable[str] | None = None
) -> Tensor:
    """Of all the details that the look has, or of `only` some."""
    names = [name for name in only or look.values if name in look.values.keys() - STATE_AND_SCORE]
    of_faces = sum(_DETAIL_LOSSES[name](look, labels, head) for name in names)
    return (labels.is_face * of_faces).mean()


def _contour_loss(look: Look, labels: Labels, head: HeadModel) -> Tensor:
    """The error of each labelled contour point, and of its gaps to its neighbours.

    The labels of close points err together, so the gap between two lids or lips is known best.
    """
    wanted, beside = labels.contour_points, head.neighbours
    misses, known = look.contour_points - wanted.nan_to_num(), wanted[..., 0].isfinite()
    gaps = _lengths(misses[:, :, None] - misses[:, beside]) * (known[..., None] & known[:, beside])
    return (_lengths(misses) * known).mean(1) + _GAP_WEIGHT * gaps.mean((1, 2))


def _iris_loss(look: Look, labels: Labels, _: HeadModel) -> Tensor:
    errors = _lengths(look.irises - labels.irises.nan_to_num())
    return _IRIS_WEIGHT * (errors * labels.irises[..., 0].isfinite()).mean(1)


def _covered_loss(look: Look, labels: Labels, _: HeadModel) -> Tensor:
    logits, flags = look.values["covered"], labels.covered
    is_doubted = (flags == PRESUMED_CLEAR) & (logits > _SUSPECTED_FROM)
    losses = _cross_entropy(logits, flags)
    return _COVERED_WEIGHT * (_PRESUMPTION_WEIGHT * losses).where(is_doubted, losses).mean(1)


DetailLoss = Callable[[Look, Labels, HeadModel], Tensor]
"""Gives (n,) losses, one for each face."""


def _odds_loss(name: str, weight: float) -> DetailLoss:
    """For an output of log odds, whose labels have its name."""

    def loss(look: Look, labels: Labels, _: HeadModel) -> Tensor:
        return weight * _cross_entropy(look.values[name], getattr(labels, name)).mean(1)

    return loss


# Every detail in `LAYER_OUTPUTS` needs its loss here.
_DETAIL_LOSSES: dict[str, DetailLoss] = {
    "move": _contour_loss,
    "turned": _odds_loss("turned", _TURNED_WEIGHT),
    "covered": _covered_loss,
    "irises": _iris_loss,
    "blendshapes": _odds_loss("blendshapes", _BLENDSHAPE_WEIGHT),
}


def _cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    """With labels from 0 to 1, or NaN where they are not known."""
    known = wanted.isfinite().float()
    return binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), known, reduction="none")


def _lengths(vectors: Tensor) -> Tensor:
    # A product with ones adds up a short last axis many times as fast as `sum` does on a CPU.
    return (vectors.square() @ vectors.new_ones(vectors.shape[-1]) + _SMOOTHING).sqrt()
