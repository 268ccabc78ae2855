"""Train the verifier."""

import torch
from torch import Tensor

from pifa.detection.detector import ALL_OUTPUTS
from pifa.detection.verifier import Verifier
from pifa.storage.network import Network
from pifa.training.networks import int8
from pifa.training.networks.convnet import Conv, ConvNet
from pifa.training.networks.device import training_device
from pifa.training.networks.dice import Dice
from pifa.training.networks.layer_network import Columns
from pifa.training.networks.loop import Run, optimize
from recipes.training.detector import SCALING, Targets, detection_loss
from recipes.training.tile_batches import TileBatches


def train_verifier(
    batches: TileBatches, convs: tuple[Conv, ...], run: Run, first_stage: Network
) -> Verifier:
    """Train convolutions that reduce a crop to one cell, starting from the first stage's."""
    schedule, device = run.schedule, training_device()
    torch.manual_seed(schedule.seed)
    samples = batches.draw(int8.CALIBRATION_IMAGES, Dice(device, schedule.seed)).crops.cpu()
    network = _begun_as(int8.restore(first_stage.graph, samples, SCALING), convs)
    by_name = Columns(ALL_OUTPUTS).to(device)

    def loss_of_batch(dice: Dice) -> Tensor:
        batch = batches.draw(schedule.batch, dice)
        values = by_name(network(batch.crops).values.flatten(0, 2))
        batches.remember(batch, (values["score"].detach().sigmoid() - batch.is_face.float()).abs())
        everywhere = torch.ones_like(batch.is_face)
        return detection_loss(values, Targets(batch.is_face, everywhere, batch.values))

    optimize(network.to(device), loss_of_batch, run)
    return Verifier(Network(int8.export(network, samples)), batches.size, batches.zoom)


def _begun_as(donor: ConvNet, convs: tuple[Conv, ...]) -> ConvNet:
    """With the donor's layers, up to the first that has another shape."""
    network = ConvNet(convs, SCALING)
    for (conv, norm), (old_conv, old_norm) in zip(network.layers(), donor.layers(), strict=False):
        if conv.weight.shape != old_conv.weight.shape:
            break
        conv.load_state_dict(old_conv.state_dict())
        norm.load_state_dict(old_norm.state_dict())
    return network
