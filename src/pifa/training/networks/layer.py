"""Train one network layer of the cascade."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pifa.cascade.network import NetworkRegressor
from pifa.geometry.shape_model import ShapeModel
from pifa.outputs import LAYER_OUTPUTS, Outputs
from pifa.training.data.faces import Faces
from pifa.training.networks import int8
from pifa.training.networks.convnet import Conv, ConvNet, Taps
from pifa.training.networks.device import training_device
from pifa.training.networks.dice import Dice
from pifa.training.networks.distillation import Distillation
from pifa.training.networks.face_table import Examples, FaceTable
from pifa.training.networks.layer_batches import LayerBatches, View
from pifa.training.networks.layer_loss import layer_loss, point_errors
from pifa.training.networks.layer_network import LayerNetwork, SavedLayer, head_scaling
from pifa.training.networks.loop import Run, optimize

_MAX_VALIDATION_FACES = 1500  # they are run as one batch
# A layer that is trained on close starts is less exact from further off. If it moves a face by more
# than this share of its side, the cascade runs it again.
_REACH = 0.09


class LayerPlan(NamedTuple):
    view: View
    convs: tuple[Conv, ...]
    """Of a new network. One that goes on from a saved layer keeps that one's."""
    taps: Taps | None
    """Likewise. With them, the layer has a local head."""
    outputs: tuple[str, ...]
    """What it gives, by the names in `LAYER_OUTPUTS`."""
    harshness: float = 0.6
    """As in `LayerBatches`."""

    def batches(self, examples: Examples, model: ShapeModel) -> LayerBatches:
        table = FaceTable(examples, model, self.view.face_side, training_device())
        return LayerBatches(table, self.view, self.harshness)


def train_layer(
    plan: LayerPlan,
    examples: Examples,
    model: ShapeModel,
    run: Run,
    *,
    start: SavedLayer | None = None,
    validation: Faces | None = None,
    profiles: Faces | None = None,
) -> NetworkRegressor:
    """Train a layer, and quantise it.

    Args:
        plan: The layer's network, and how it sees a face.
        examples: What it learns from.
        model: The shape model whose coefficients the layer gives.
        run: How long and how fast it learns, and where that is recorded.
        start: A layer to go on from, whose shape model has the same modes.
        validation: Faces whose error is reported.
        profiles: Faces on which the layer keeps the answers of `start`. They need no labels.
    """
    view, schedule, batches = plan.view, run.schedule, plan.batches(examples, model)
    torch.manual_seed(schedule.seed)
    dice = Dice(batches.table.device, schedule.seed)
    samples = batches.draw(int8.CALIBRATION_IMAGES, dice).crops.cpu()
    outputs = Outputs(LAYER_OUTPUTS, plan.outputs, model.landmarks, model.modes)
    if start:
        network = LayerNetwork.restored(start, outputs, model, samples)
    else:
        convnet = ConvNet(plan.convs, head_scaling(outputs, model, view.zoom), plan.taps)
        network = LayerNetwork(convnet, outputs, model)
    network.to(dice.device)

    distillation = None
    if profiles and start:
        turned = plan.batches(examples._replace(faces=profiles, chances=None), model)
        distillation = Distillation(network, start.layer.outputs, turned)
        # Statistics of the labelled faces alone would shift every answer on the profiles.
        network.convnet.frozen_statistics = True
        # The int8 ranges must also hold what profiles excite, so they join as in a batch.
        samples = torch.cat([samples, turned.draw(len(samples) // 3, dice).crops.cpu()])

    def loss_of_batch(dice: Dice) -> Tensor:
        crops, labels = batches.draw(schedule.batch, dice)
        if distillation is None:
            return layer_loss(network(crops), labels, network.head_model, view.zoom)
        looks = network(torch.cat([crops, turned_crops := distillation.draw(dice)]))
        labelled = [look.take(slice(len(crops))) for look in looks]
        loss = layer_loss(labelled, labels, network.head_model, view.zoom)
        return loss + distillation.loss(turned_crops, looks[-1].take(slice(len(crops), None)))

    if validation:
        order = np.random.default_rng(schedule.seed).permutation(len(validation.images))
        some = Examples(validation.take(order[:_MAX_VALIDATION_FACES]), None, [])
        held_out = plan.batches(some, model).plain(dice)

        def validate() -> float:
            errors = point_errors(network(held_out.crops)[0], held_out.labels)
            return 100 * view.zoom * float(errors.mean())

        run = replace(run, validate=validate)

    optimize(network, loss_of_batch, run)
    graph, local = network.export(samples)
    reach = None if view.from_box else _REACH
    return NetworkRegressor(graph, outputs, view.size, view.zoom, reach, local)
