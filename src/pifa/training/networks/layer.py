"""Train one network layer of the cascade."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pifa.arrays import Floats, Integers
from pifa.cascade.network import NetworkRegressor
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_sides, face_boxes
from pifa.outputs import LANDMARKS, LAYER_OUTPUTS, Outputs
from pifa.storage.network import Network
from pifa.training.data.faces import Faces
from pifa.training.networks import int8
from pifa.training.networks.convnet import ConvNet
from pifa.training.networks.distillation import Distillation
from pifa.training.networks.layer_batches import LayerBatches
from pifa.training.networks.layer_loss import layer_loss
from pifa.training.networks.loop import Schedule, optimize

_VALIDATED = 1500  # faces at most, as they are one batch
_REACH = 0.07  # a layer that is trained on close starts is less exact from further off


class SavedLayer(NamedTuple):
    """A layer to go on from, and the shape model that it was trained for."""

    layer: NetworkRegressor
    shape_model: ShapeModel


def train_layer(
    batches: LayerBatches,
    model: ShapeModel,
    schedule: Schedule,
    start: SavedLayer | None = None,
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
    outputs = Outputs(LAYER_OUTPUTS, plan.outputs, model.landmarks, model.modes)
    centres, units = _head_scaling(outputs, model, plan.zoom)
    if start:
        old_centres, old_units = _head_scaling(start.layer.outputs, start.shape_model, plan.zoom)
        graph = start.layer.network.graph
        network = int8.restore(graph, samples, old_centres, old_units, plan.convs)
        network.keep_outputs(_source_columns(outputs, model, start), centres, units)
    else:
        network = ConvNet(plan.convs, centres, units)
    distillation = None
    if turned:
        turned_batches = replace(batches, faces=turned, earlier=None)
        distillation = Distillation(network, outputs, turned_batches)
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
        loss = layer_loss(outputs, network(batch.crops), batch.labels, model, plan.zoom).total
        return loss + distillation.loss(network, rng) if distillation else loss

    @torch.no_grad()
    def validate() -> float:
        assert shown
        loss = layer_loss(outputs, network(shown.crops), shown.labels, model, plan.zoom)
        return 100 * plan.zoom * float(loss.errors.mean())

    optimize(network, loss_of_batch, schedule, checkpoint, validate if shown else None, tell)
    reach = None if plan.from_box else _REACH
    return NetworkRegressor(
        Network(int8.export(network, samples)), outputs, plan.size, plan.zoom, reach
    )


def _source_columns(outputs: Outputs, model: ShapeModel, start: SavedLayer) -> Integers:
    """For each value, the saved layer's that it starts from, or -1 for an output that is new.

    The scheme may have changed, so each landmark starts from the old one that is nearest to it.
    """
    new, old = (each.mean[: each.landmarks] for each in (model, start.shape_model))
    nearest = np.linalg.norm(new[:, None] - old, axis=2).argmin(axis=1)
    sources = np.full(outputs.length, -1)
    for name, old_columns in start.layer.outputs.columns.items():
        if name in outputs:
            is_per_landmark = LANDMARKS in outputs.rows[name].shape
            sources[outputs.columns[name]] = (
                old_columns[nearest] if is_per_landmark else old_columns
            )
    return sources


def _head_scaling(outputs: Outputs, model: ShapeModel, zoom: float) -> tuple[Floats, Floats]:
    """Each value's typical size and its spread."""
    centres, units, axes = outputs.typical_values(), outputs.spreads(), outputs.columns["axes"]
    window_side = zoom * box_sides(face_boxes(model.mean[: model.tracked, :2]))
    centres[axes] /= window_side
    units[axes] /= window_side
    return centres, units
