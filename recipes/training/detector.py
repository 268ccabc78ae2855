"""Train the detector."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from pifa.detection.detector import ALL_OUTPUTS, STRIDE, TYPICAL_SIDE, Detector
from pifa.imaging.contrast import GREY
from pifa.outputs import DEGREES_PER_YAW, Outputs
from pifa.storage.network import Network
from pifa.training.networks import int8
from pifa.training.networks.convnet import PIXEL_SCALE, Conv, ConvNet, Scaling
from pifa.training.networks.device import fusable, training_device
from pifa.training.networks.dice import Dice
from pifa.training.networks.layer_network import Columns
from pifa.training.networks.loop import Run, optimize
from pifa.training.networks.windows import pixel_grid
from recipes.training.scene_batches import SIDES, SIZE, SceneBatches
from recipes.training.scene_table import Marks

_BACKGROUND_FROM = 64.0  # pixels. A larger face is background, so that its parts are never found
# Cells within the first of these distances of a face's centre must find it. Within the second they
# are not judged. Each is in sides of the face, and at least so many pixels.
_FOUND_WITHIN, _MIN_FOUND_WITHIN = 0.2, 0.6 * STRIDE
_UNJUDGED_WITHIN, _MIN_UNJUDGED_WITHIN = 0.45, STRIDE
# The aligner corrects a rough box, but cannot make up for a missed face. So these count for less.
_WEIGHTS = {"offset": 0.4, "log_side": 0.4, "yaw": 0.12, "roll": 0.25}
_QUADRATIC_BELOW = 0.1
_REMEMBERED_SHARE = 0.03  # of the crops: those with the worst false face are shown again
_SAMPLES = 192


def _scaling(outputs: Outputs) -> Scaling:
    return Scaling(outputs.typical_values(), outputs.spreads())


SCALING = _scaling(ALL_OUTPUTS)


class Targets(NamedTuple):
    """For each of n crops' cells, row by row."""

    is_face: Tensor
    is_judged: Tensor
    values: dict[str, Tensor]
    """What a face's cell must give besides the score. NaN is "not known"."""


def train_detector(
    batches: SceneBatches, convs: tuple[Conv, ...], run: Run, start: Detector | None = None
) -> Network:
    """Train convolutions whose strides multiply to the detector's, new or grown from `start`."""
    schedule, device = run.schedule, training_device()
    torch.manual_seed(schedule.seed)
    samples = _scaled(batches.draw(_SAMPLES, Dice(device, schedule.seed)).crops).cpu()
    network = _restored(start, convs, samples) if start else ConvNet(convs, SCALING)
    by_name, cells = Columns(ALL_OUTPUTS).to(device), cell_centres(device)

    def loss_of_batch(dice: Dice) -> Tensor:
        batch = batches.draw(schedule.batch, dice)
        values = by_name(network(_scaled(batch.crops)).values.flatten(1, 2))
        targets = cell_targets(batch.marks, cells)
        is_background = targets.is_judged & ~targets.is_face
        worst, where = values["score"].detach().masked_fill(~is_background, -torch.inf).max(1)
        crops = worst.topk(max(round(_REMEMBERED_SHARE * len(worst)), 1)).indices
        batches.remember(batch, crops, cells[where[crops]], dice)
        return detection_loss(values, targets)

    optimize(network.to(device), loss_of_batch, run)
    return Network(int8.export(network, samples))


def cell_centres(device: torch.device) -> Tensor:
    """(cells,2) in a crop, row by row."""
    return SIZE * (pixel_grid(SIZE // STRIDE, device)[0].flatten(1).T + 0.5)


@fusable
def cell_targets(marks: Marks, cells: Tensor) -> Targets:
    across, down = (marks.centres[..., axis, None] - cells[:, axis] for axis in (0, 1))
    apart, sides = across.abs().maximum(down.abs()), marks.sides[..., None]
    is_near = apart < (_UNJUDGED_WITHIN * sides).clamp(min=_MIN_UNJUDGED_WITHIN)
    is_wanted = marks.is_sure[..., None] & (sides >= SIDES[0]) & (sides <= SIDES[1])
    owns = is_wanted & (apart <= (_FOUND_WITHIN * sides).clamp(min=_MIN_FOUND_WITHIN))
    is_face, owners = owns.any(1), apart.masked_fill(~owns, torch.inf).argmin(1)
    rolls = marks.rolls.gather(1, owners)
    values = {
        "offset": (marks.centres.take_along_dim(owners[..., None], 1) - cells) / STRIDE,
        "log_side": (marks.sides.gather(1, owners) / TYPICAL_SIDE).log(),
        "yaw": marks.yaws.gather(1, owners) / DEGREES_PER_YAW,
        "roll": torch.stack([rolls.cos(), rolls.sin()], 2),
    }
    return Targets(is_face, is_face | ~(is_near & (sides < _BACKGROUND_FROM)).any(1), values)


def detection_loss(values: dict[str, Tensor], targets: Targets) -> Tensor:
    logits, truth = values["score"], targets.is_face.float()
    # This is a focal loss: the many easy cells of background must not drown the few hard ones.
    hardness = (logits.sigmoid() - truth).abs() * targets.is_judged
    loss = (hardness * binary_cross_entropy_with_logits(logits, truth, reduction="none")).sum()
    for name, weight in _WEIGHTS.items():
        given, wanted = (each[name].reshape(*truth.shape, -1) for each in (values, targets.values))
        errors = smooth_l1_loss(given, wanted.nan_to_num(), reduction="none", beta=_QUADRATIC_BELOW)
        loss = loss + weight * (errors * (truth[..., None] * wanted.isfinite())).sum()
    return loss / truth.sum().clamp(min=1)


def _scaled(crops: Tensor) -> Tensor:
    return crops.mul(255 * PIXEL_SCALE).sub_(GREY * PIXEL_SCALE)


def _restored(start: Detector, convs: tuple[Conv, ...], samples: Tensor) -> ConvNet:
    """With all the outputs, also those that the start lacks."""
    network = int8.restore(start.network.graph, samples, _scaling(start.outputs), convs)
    sources = ALL_OUTPUTS.join(dict.fromkeys(ALL_OUTPUTS.rows, -1) | start.outputs.columns)
    assert network.head
    network.head.keep_outputs(sources.astype(np.int64), SCALING)
    return network
