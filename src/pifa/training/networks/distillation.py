"""Keep what a network knows of turned heads while it is fine-tuned on frontal ones.

On crops of turned heads, the network is held to the answers that it gave before fine-tuning. Those
crops therefore need no labels, and need only look enough like profiles to excite the same features.
"""

import copy

import numpy as np
import torch
from torch import Tensor

from pifa.outputs import POSE, STATE_AND_SCORE, Outputs
from pifa.training.networks.convnet import ConvNet
from pifa.training.networks.layer_batches import LayerBatches

_CROPS_A_STEP = 16  # each costs a little more than a labelled crop
_POSE_WEIGHT = 5.0  # a change of pose moves every point, so it counts more than the other outputs


class Distillation:
    """The loss for answering otherwise than `network` does now, on crops from `batches`.

    Only the outputs that it has `learned` are held. A new one has no answer worth keeping.
    """

    def __init__(
        self, network: ConvNet, outputs: Outputs, learned: Outputs, batches: LayerBatches
    ) -> None:
        self.teacher = copy.deepcopy(network).eval()
        self.outputs, self.batches = outputs, batches
        self.details = [n for n in outputs.rows if n in learned and n not in STATE_AND_SCORE]

    def loss(self, student: ConvNet, rng: np.random.Generator) -> Tensor:
        crops = self.batches.draw(_CROPS_A_STEP, rng).crops
        with torch.no_grad():
            wanted = self.teacher(crops)
        # Each output's change is counted in that output's typical spread.
        changes = ((student(crops) - wanted) / self.teacher.units).abs().mean(dim=(0, 1, 2))
        by_name = self.outputs.split(changes)

        def mean_change(*names: str) -> Tensor:
            return torch.cat([by_name[name].flatten() for name in names]).mean()

        loss = (
            _POSE_WEIGHT * mean_change(*POSE) + mean_change("score") + mean_change("coefficients")
        )
        return loss + mean_change(*self.details) if self.details else loss
