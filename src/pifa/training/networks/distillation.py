"""Keep what a network knows of turned heads while it is fine-tuned on frontal ones.

On crops of turned heads, the network is held to the answers that it gave before fine-tuning. Those
crops therefore need no labels, and need only look enough like profiles to excite the same features.
"""

import copy

import torch
from torch import Tensor

from pifa.outputs import POSE, STATE_AND_SCORE, Outputs
from pifa.training.networks.dice import Dice
from pifa.training.networks.head_model import Look
from pifa.training.networks.layer_batches import LayerBatches
from pifa.training.networks.layer_network import LayerNetwork

_CROPS_A_STEP = 16  # each costs a little more than a labelled crop
_WEIGHT = 0.01  # beside the labelled faces' mean error in window sides
_POSE_WEIGHT = 5.0  # a change of pose moves every point, so it counts more than the other outputs


class Distillation:
    """The loss for answering otherwise than `network` does now, on crops from `batches`.

    Only the outputs that it has `learned` are held. A new one has no answer worth keeping.
    """

    def __init__(self, network: LayerNetwork, learned: Outputs, batches: LayerBatches) -> None:
        assert network.convnet.head
        self.teacher, self.batches = copy.deepcopy(network).eval(), batches
        self.spreads = network.columns(network.convnet.head.units)
        self.details = [n for n in self.spreads if n in learned and n not in STATE_AND_SCORE]

    def draw(self, dice: Dice) -> Tensor:
        """Crops that join a labelled batch."""
        return self.batches.draw(_CROPS_A_STEP, dice).crops

    def loss(self, crops: Tensor, students: Look) -> Tensor:
        with torch.no_grad():
            wanted, given = self.teacher(crops)[-1].values, students.values

        def mean_change(*names: str) -> Tensor:
            """Each output's change is counted in that output's typical spread."""
            changes = [(given[name] - wanted[name]) / self.spreads[name] for name in names]
            return torch.cat([change.flatten() for change in changes]).abs().mean()

        loss = (
            _POSE_WEIGHT * mean_change(*POSE) + mean_change("score") + mean_change("coefficients")
        )
        return _WEIGHT * (loss + mean_change(*self.details) if self.details else loss)
