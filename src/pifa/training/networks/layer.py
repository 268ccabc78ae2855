"""Train one network layer of the cascade."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from pifa.arrays import Floats, Integers
from pifa.cascade.network import SCORE, SHAPE, NetworkRegressor
from pifa.cascade.regressor import COVERED, DETAILS, NEVER, TURNED
from pifa.geometry.contour import slide
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_sides, face_boxes
from pifa.storage.network import Network
from pifa.training.data.faces import Faces
from pifa.training.data.starts import FAILURE
from pifa.training.networks import int8
from pifa.training.networks.convnet import ConvNet
from pifa.training.networks.distillation import Distillation
from pifa.training.networks.layer_batches import Batch, LayerBatches, LayerPlan
from pifa.training.networks.loop import Schedule, optimize

_VALIDATED = 1500  # faces at most, as they are one batch
_REACH = 0.07  # a layer that is trained on close starts is less exact from further off
_DEPTH_WEIGHT = 0.4  # 2D labels tell depth less surely than position


def train_layer(
    batches: LayerBatches,
    model: ShapeModel,
    schedule: Schedule,
    start: tuple[NetworkRegressor, ShapeModel] | None = None,
    validation: Faces | None = None,
    checkpoint: Path | None = None,
    tell: Callable[[float, float | None], None] | None = None,
    turned: Faces | None = None,
) -> NetworkRegressor:
    """Train from nothing, or go on from a saved layer, whose shape model has the same modes.

    On the `turned` faces, which need no labels, the layer keeps the saved one's answers.
    """
    plan, rng = batches.plan, np.random.default_rng(schedule.seed)
    torch.manual_seed(schedule.seed)
    samples = batches.draw(8 * schedule.batch, rng).crops
    if start:
        scaling = _head_scaling(plan, start[1])
        network = int8.restore(start[0].network.graph, samples, *scaling, plan.convs)
        if plan.details:
            network.keep_outputs(_nearest_outputs(model, start[1]))
    else:
        network = ConvNet(plan.convs, *_head_scaling(plan, model))
    distillation = None
    if turned:
        turned_batches = replace(batches, faces=turned, earlier=None)
        distillation = Distillation(network, turned_batches, len(model.basis))
        # Statistics of the labelled faces alone would shift every answer on the turned ones.
        network.frozen_statistics = True
        # The int8 ranges must also hold what turned faces excite.
        samples = np.concatenate([samples, turned_batches.draw(len(samples) // 3, rng).crops])
    shown = None
    if validation:
        some = validation.take(rng.permutation(len(validation.images))[:_VALIDATED])
        shown = batches.show(some, 0, rng, augmented=False)

    def loss_of_batch(rng: np.random.Generator) -> Tensor:
        batch = batches.draw(schedule.batch, rng)
        loss = _loss(network(batch.crops)[:, 0, 0], batch, model, plan.zoom)[0]
        return loss + distillation.loss(network, rng) if distillation else loss

    @torch.no_grad()
    def validate() -> float:
        assert shown
        error = _loss(network(shown.crops)[:, 0, 0], shown, model, plan.zoom)[1].mean()
        return 100 * plan.zoom * float(error)

    optimize(network, loss_of_batch, schedule, checkpoint, validate if shown else None, tell)
    reach = NEVER if plan.from_box else _REACH
    return NetworkRegressor(Network(int8.export(network, samples)), plan.size, plan.zoom, reach)


def _nearest_outputs(model: ShapeModel, before: ShapeModel) -> Integers:
    """The outputs to start from: each landmark's details are those of the nearest old one."""
    new, old = (own.mean[: len(own.paths)] for own in (model, before))
    nearest = np.linalg.norm(new[:, None] - old, axis=2).argmin(axis=1)
    first = SHAPE + len(model.basis)
    return np.append(np.arange(first), first + DETAILS * nearest[:, None] + np.arange(DETAILS))


def _head_scaling(plan: LayerPlan, model: ShapeModel) -> tuple[Floats, Floats]:
    """The typical value and spread of each output."""
    side, modes = box_sides(face_boxes(model.mean[: len(model.normals), :2])), len(model.basis)
    scale = 1 / (plan.zoom * side)
    details = len(model.paths) if plan.details else 0
    centres = np.r_[scale * np.eye(2, 4).ravel(), 2, np.zeros(modes), [0, 0, -2, -2] * details]
    spreads = [0.3 * scale] * 3 + [0.06]
    return centres, np.r_[spreads * 2, 2, np.full(modes, 0.5), [0.004, 0.004, 2, 1] * details]


def true_projections(raw: Tensor) -> tuple[Tensor, Tensor]:
    """Scales (n,) and rotations (n,3,3) of (n,2,4) matrices: `pose.decompose`, with gradients."""
    x, y = raw[:, 0, :3], raw[:, 1, :3]
    normal = normalize(torch.linalg.cross(x, y), dim=1, eps=1e-20)
    first = x + torch.linalg.cross(y, normal)
    scales, first = first.norm(dim=1) / 2, normalize(first, dim=1, eps=1e-20)
    return scales, torch.stack([first, torch.linalg.cross(normal, first), normal], dim=1)


def _pose(raw: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
    """The posed (n,N,3) shapes, and the rotations."""
    scales, rotations = true_projections(raw)
    shifts = torch.nn.functional.pad(raw[:, None, :, 3], (0, 1))
    return scales[:, None, None] * shapes @ rotations.mT + shifts, rotations


def _lengths(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-6).sqrt()


def _flag_loss(logits: Tensor, flags: Tensor) -> Tensor:
    weights = flags.isfinite().float()
    return binary_cross_entropy_with_logits(logits, flags.nan_to_num(), weights)


def _loss(values: Tensor, batch: Batch, model: ShapeModel, zoom: float) -> tuple[Tensor, Tensor]:
    """The loss, and each face's mean distance from its fitted points."""
    projections, shapes, contour, turned, covered = (
        torch.tensor(x).float() for x in batch.labels[1:6]
    )
    (faces, count), tracked, modes = turned.shape, shapes.shape[1], len(model.basis)
    raw = values[:faces, :SCORE].reshape(-1, 2, 4)
    coefficients = values[:faces, SHAPE : SHAPE + modes]
    basis = torch.tensor(model.basis[:, :tracked])
    shape = torch.tensor(model.mean[:tracked]).float() + torch.tensordot(coefficients, basis, 1)
    (posed, rotations), (wanted, wanted_rotations) = _pose(raw, shape), _pose(projections, shapes)

    errors = _lengths((posed - wanted)[..., :2]).mean(1).detach()
    quality = torch.zeros(len(values))
    quality[:faces] = 1 / (1 + (errors * zoom / FAILURE) ** 3)  # a gentle slope ranks good fits too
    loss = (
        _lengths((posed - wanted) * torch.tensor([1, 1, _DEPTH_WEIGHT])).mean()
        + 0.02 * _lengths((rotations - wanted_rotations).flatten(1)).mean()
        + 0.0005 * _lengths(shape - shapes).mean()
        + 0.02 * binary_cross_entropy_with_logits(values[:, SCORE], quality)
    )
    if values.shape[1] > SHAPE + modes:
        details = values[:faces, SHAPE + modes :].reshape(faces, count, DETAILS)
        moves = details[..., :2]
        marked = (
            _pose(raw, shape[:, :count] + _contour_shifts(raw, coefficients, model))[0][..., :2]
            + moves
        )
        misses, known = marked - contour.nan_to_num(), contour[..., 0].isfinite()
        # Close points err together, so the gap between two lids or lips is labelled best of all.
        beside = _neighbours(model)
        gaps = (
            _lengths(misses[:, :, None] - misses[:, beside]) * known[..., None] * known[:, beside]
        )
        flags = _flag_loss(details[..., TURNED], turned) + _flag_loss(
            details[..., COVERED], covered
        )
        loss = loss + (_lengths(misses) * known).mean() + 0.8 * gaps.mean()
        loss = loss + 0.08 * _lengths(moves).mean() + 0.04 * flags
    return 100 * loss, errors


def _neighbours(model: ShapeModel) -> Integers:
    """(N,2): the landmarks nearest to each."""
    points = model.mean[: len(model.paths)]
    return np.argsort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1:3]


def _contour_shifts(raw: Tensor, coefficients: Tensor, model: ShapeModel) -> Tensor:
    """(n,N,3) millimetres from each landmark to its contour point, as constants."""
    mean, basis, _, paths, offsets = model
    scales, rotations = true_projections(raw.detach())
    projections = (scales[:, None, None] * rotations).double().numpy()
    heads = mean + np.tensordot(coefficients.detach().numpy(), basis, 1)
    marked = [slide(*own, paths, offsets) for own in zip(projections, heads, strict=True)]
    return torch.tensor(np.array(marked) - heads[:, : len(paths)], dtype=torch.float32)
