"""Keep what a network knows of turned heads while it is fine-tuned on frontal ones.

On crops of turned heads, the network is held to the answers that it gave before fine-tuning. Those
crops therefore need no labels, and need only look enough like profiles to excite the same features.
"""

import copy

import numpy as np
import torch
from torch import Tensor

from pifa.cascade.network import SCORE, SHAPE
from pifa.training.networks.convnet import ConvNet
from pifa.training.networks.layer_batches import LayerBatches

_CROPS_A_STEP = 16  # each costs a little more than a labelled crop
_POSE_WEIGHT = 5.0  # a change of pose moves every point, so it counts more than the other outputs


class Distillation:
    """The loss for answering otherwise than `network` does now, on crops from `batches`."""

    def __init__(self, network: ConvNet, batches: LayerBatches, modes: int) -> None:
        self.teacher = copy.deepcopy(network).eval()
        self.batches, self.modes = batches, modes

    def loss(self, student: ConvNet, rng: np.random.Generator) -> Tensor:
        crops = self.batches.draw(_CROPS_A_STEP, rng).crops
        with torch.no_grad():
            wanted = self.teacher(crops)
        # Each output's change is counted in that output's typical spread.
        changes = ((student(crops) - wanted) / self.teacher.units).abs().mean(dim=(0, 1, 2))
        pose, score, shape, details = changes.tensor_split([SCORE, SHAPE, SHAPE + self.modes])
        loss: Tensor = _POSE_WEIGHT * pose.mean() + score.mean() + shape.mean()
        return loss + details.mean() if len(details) else loss
