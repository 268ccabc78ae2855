"""Train a teacher, on the same batches and with the same loss as its students."""

import torch
from torch import Tensor
from torch.optim import AdamW

from pifa.geometry.shape_model import ShapeModel
from pifa.outputs import LAYER_OUTPUTS, Outputs
from pifa.training.networks.device import hardware_name, training_device
from pifa.training.networks.dice import Dice
from pifa.training.networks.face_table import Examples, FaceTable
from pifa.training.networks.head_model import HeadModel
from pifa.training.networks.layer_batches import LayerBatches, View
from pifa.training.networks.layer_loss import detail_loss, state_loss
from pifa.training.networks.layer_network import Columns, head_scaling
from pifa.training.networks.lighting import standardized
from pifa.training.networks.loop import Run, optimize
from recipes.training.teacher import SIZE, ZOOM, Teacher

_VIEW = View(SIZE, ZOOM, shift=0.035, scale=0.06, roll=7)
# Each block learns at this share of the next one's rate, so that the first keep what DINO knows.
_RATE_DECAY, _HEADS_RATE = 0.85, 2.5
_BETAS, _WEIGHT_DECAY = (0.9, 0.98), 0.02


def all_outputs(model: ShapeModel) -> Outputs:
    return Outputs(LAYER_OUTPUTS, LAYER_OUTPUTS, model.landmarks, model.modes)


def new_teacher(dino: dict[str, Tensor], model: ShapeModel) -> Teacher:
    torch.manual_seed(0)
    teacher = Teacher(*head_scaling(all_outputs(model), model, ZOOM))
    teacher.take_from(dino)
    return teacher


def train_teacher(teacher: Teacher, examples: Examples, model: ShapeModel, run: Run) -> Teacher:
    """Train it further, in place."""
    device = training_device()
    batches = LayerBatches(FaceTable(examples, model, _VIEW.face_side, device), _VIEW)
    head, by_name = HeadModel(model).to(device), Columns(all_outputs(model)).to(device)

    def loss_of_batch(dice: Dice) -> Tensor:
        crops, labels = batches.draw(run.schedule.batch, dice)
        values, sites = teacher(standardized(crops))
        look, (contour, irises) = head(by_name(values)), sites.split(model.landmarks, dim=1)
        look = look.with_values(move=contour - look.outline, irises=irises - look.eyes)
        return state_loss(look, labels, ZOOM) + detail_loss(look, labels, head)

    optimize(teacher.to(device), loss_of_batch, run, [_optimizer(teacher)])
    teacher.hardware = hardware_name(device)
    return teacher


def _optimizer(teacher: Teacher) -> AdamW:
    levels = [[teacher.places, *teacher.patches.parameters()]]
    levels += [[*block.parameters()] for block in teacher.blocks]
    groups = [{"params": level, "share": _RATE_DECAY**i} for i, level in enumerate(levels[::-1])]
    heads = teacher.norm, teacher.votes, teacher.narrow, teacher.hidden, teacher.head
    groups.append(
        {"params": [p for head in heads for p in head.parameters()], "share": _HEADS_RATE}
    )
    return AdamW(groups, betas=_BETAS, weight_decay=_WEIGHT_DECAY, fused=True)
