"""Train a close-up: a small network that corrects a finished layer's details, from more pixels."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from pifa.cascade.network import CloseUp, NetworkRegressor
from pifa.geometry.shape_model import ShapeModel
from pifa.training.networks import int8
from pifa.training.networks.device import training_device
from pifa.training.networks.dice import Dice
from pifa.training.networks.face_table import Examples, FaceTable
from pifa.training.networks.layer_batches import LayerBatches, View
from pifa.training.networks.layer_loss import detail_loss
from pifa.training.networks.layer_network import LayerNetwork, Reader, SavedLayer
from pifa.training.networks.lighting import standardized
from pifa.training.networks.loop import Run, optimize

# The layer has already centred the window, so that is never far off.
_SHIFT, _SCALE, _ROLL = 0.012, 0.02, 2.5
_HARSHNESS = 0.5
_CORRECTED = "move", "covered", "irises", "blendshapes"
# The layer has learned these very faces, and is a little further off on new ones.
_UNSEEN_ERROR = 0.0025  # window sides


def train_close_up(
    layer: NetworkRegressor,
    size: int,
    examples: Examples,
    model: ShapeModel,
    run: Run,
    start: SavedLayer | None = None,
) -> CloseUp:
    """A close-up of `size` pixels for a layer that has a local head.

    It goes on from the close-up of `start`, or else from the first convolutions of `layer`.
    """
    view, schedule = View(size, layer.zoom, _SHIFT, _SCALE, _ROLL), run.schedule
    table = FaceTable(examples, model, view.face_side, training_device())
    batches, dice = LayerBatches(table, view, _HARSHNESS), Dice(table.device, schedule.seed)
    torch.manual_seed(schedule.seed)

    def as_layer_sees(crops: Tensor) -> Tensor:
        return interpolate(crops, layer.size, mode="bilinear", antialias=True)

    samples = batches.draw(int8.CALIBRATION_IMAGES, dice).crops.cpu()
    finished = SavedLayer(layer, model)
    first = LayerNetwork.restored(finished, layer.outputs, model, as_layer_sees(samples))
    saved = start.layer.close_up if start else None
    convnet = int8.restore((saved or layer).network.graph, standardized(samples), scaling=None)
    reader = Reader(convnet, layer.outputs, model)
    if start and saved:
        reader.restore_local(saved.network, saved.local, start.source_sites(model))
    first.to(dice.device).eval()
    reader.to(dice.device)

    def loss_of_batch(dice: Dice) -> Tensor:
        crops, labels = batches.draw(schedule.batch, dice)
        with torch.no_grad():
            look = first(as_layer_sees(crops))[-1]
        moves = look.values["move"]
        look = look.with_values(move=moves + dice.normal(_UNSEEN_ERROR, *moves.shape))
        assert reader.local
        look = reader.local(look, convnet(standardized(crops)).maps)
        return detail_loss(look, labels, first.head_model, _CORRECTED)

    optimize(reader, loss_of_batch, run)
    network, local = reader.export(samples)
    assert local
    return CloseUp(network, size, local)
