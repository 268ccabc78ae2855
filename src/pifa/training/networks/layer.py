"""Train one network layer of the cascade."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.network import NetworkRegressor
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_sides, face_boxes
from pifa.outputs import LAYER_OUTPUTS, Outputs
from pifa.storage.network import Network
from pifa.training.data.faces import Faces
from pifa.training.networks import int8
from pifa.training.networks.convnet import ConvNet
from pifa.training.networks.distillation import Distillation
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.layer_loss import layer_loss
from pifa.training.networks.loop import Schedule, StepCallback, optimize

_MAX_VALIDATION_FACES = 1500  # they are run as one batch
# A layer that is trained on close starts is less exact from further off. If it moves a face by more
# than this share of its side, the cascade runs it again.
_REACH = 0.07


class SavedLayer(NamedTuple):
    """A layer to go on from, and the shape model that it was trained for."""

    layer: NetworkRegressor
    shape_model: ShapeModel


def train_layer(
    batches: LayerBatches,
    model: ShapeModel,
    schedule: Schedule,
    *,
    start: SavedLayer | None = None,
    validation: Faces | None = None,
    checkpoint: Path | None = None,
    on_step: StepCallback | None = None,
    profiles: Faces | None = None,
) -> NetworkRegressor:
    """Train a layer, and quantise it.

    Args:
        batches: The training crops, and the layer's plan.
        model: The shape model whose coefficients the layer gives.
        schedule: How long and how fast it learns.
        start: A layer to go on from, whose shape model has the same modes.
        validation: Faces whose error is reported.
        checkpoint: The file that the run is saved in, and resumed from.
        on_step: Called after each step.
        profiles: Faces on which the layer keeps the answers of `start`. They need no labels.
    """
    plan, rng = batches.plan, np.random.default_rng(schedule.seed)
    torch.manual_seed(schedule.seed)
    samples = batches.draw(int8.CALIBRATION_BATCHES * schedule.batch, rng).crops
    outputs = Outputs(LAYER_OUTPUTS, plan.outputs, model.landmarks, model.modes)
    network = _first_network(plan, outputs, model, start, samples)

    distillation = None
    if profiles and start:
        profile_batches = replace(batches, faces=profiles, earlier=None)
        distillation = Distillation(network, outputs, start.layer.outputs, profile_batches)
        # Statistics of the labelled faces alone would shift every answer on the profiles.
        network.frozen_statistics = True
        # The int8 ranges must also hold what profiles excite, so they join as in a batch.
        samples = np.concatenate([samples, profile_batches.draw(len(samples) // 3, rng).crops])

    def loss_of_batch(rng: np.random.Generator) -> Tensor:
        batch = batches.draw(schedule.batch, rng)
        loss = layer_loss(outputs, network(batch.crops), batch.labels, model, plan.zoom).total
        return loss + distillation.loss(network, rng) if distillation else loss

    if validation:
        some = validation.take(rng.permutation(len(validation.images))[:_MAX_VALIDATION_FACES])
        held_out = batches.batch_of(some, non_face_count=0, rng=rng, augmented=False)

    @torch.no_grad()
    def validate() -> float:
        loss = layer_loss(outputs, network(held_out.crops), held_out.labels, model, plan.zoom)
        return 100 * plan.zoom * float(loss.errors.mean())

    optimize(
        network, loss_of_batch, schedule, checkpoint, validate if validation else None, on_step
    )
    reach = None if plan.from_box else _REACH
    return NetworkRegressor(
        Network(int8.export(network, samples)), outputs, plan.size, plan.zoom, reach
    )


def _first_network(
    plan: LayerPlan, outputs: Outputs, model: ShapeModel, start: SavedLayer | None, samples: Pixels
) -> ConvNet:
    """The network before training: a random one, or the saved layer with these outputs."""
    centres, units = _head_scaling(outputs, model, plan.zoom)
    if start is None:
        return ConvNet(plan.convs, centres, units)
    old_centres, old_units = _head_scaling(start.layer.outputs, start.shape_model, plan.zoom)
    network = int8.restore(start.layer.network.graph, samples, old_centres, old_units, plan.convs)
    network.keep_outputs(_source_columns(outputs, model, start), centres, units)
    return network


def _source_columns(outputs: Outputs, model: ShapeModel, start: SavedLayer) -> Integers:
    """For each value, the saved layer's that it starts from, or -1 for an output that is new.

    The scheme may have changed, so each landmark starts from the old one that is nearest to it.
    """
    new, old = (each.mean[: each.landmarks] for each in (model, start.shape_model))
    nearest = np.linalg.norm(new[:, None] - old, axis=2).argmin(axis=1)
    sources = np.full(outputs.length, -1)
    for name, old_columns in start.layer.outputs.columns.items():
        if name in outputs:
            sources[outputs.columns[name]] = outputs.rows[name].of_landmarks(old_columns, nearest)
    return sources


def _head_scaling(outputs: Outputs, model: ShapeModel, zoom: float) -> tuple[Floats, Floats]:
    """Each value's typical size and its spread."""
    centres, units, axes = outputs.typical_values(), outputs.spreads(), outputs.columns["axes"]
    window_side = zoom * box_sides(face_boxes(model.mean[: model.tracked, :2]))
    centres[axes] /= window_side
    units[axes] /= window_side
    return centres, units
