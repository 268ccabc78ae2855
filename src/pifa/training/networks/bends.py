"""Pull a mouth corner, a brow or a lip one way, with its labels.

Nearly all faces in photos are symmetric. Without bends, a network learns that all are.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from pifa.geometry.scheme import BUILT_IN_COUNT
from pifa.training.networks.device import constant
from pifa.training.networks.dice import Dice
from pifa.training.networks.face_table import Labels
from pifa.training.networks.windows import pixel_centres, pixel_grid

_CHANCE, _PULLS = 0.45, 3  # of a face to be bent, and at how many places
# Where a pull may be centred. A point that is named again is drawn more often.
_MOUTH_CORNERS, _BROWS, _OTHERS = (48, 54), (19, 24), (17, 21, 22, 26, 31, 35, 30, 37, 44)
_LIPS, _JAW = (50, 52, 56, 58), (3, 6, 8, 10, 13)
_ANCHORS = 4 * _MOUTH_CORNERS + 4 * _BROWS + _OTHERS + _LIPS + _JAW
_WIDTHS = 0.045, 0.1  # a pull's standard deviation, in window sides
_STRENGTH, _MAX_STRENGTH = 0.4, 0.7  # in its widths. A stronger pull would fold the image
_DIRECTIONS = 0.6, 1.0  # faces move more up and down than sideways
_ROUNDS = 4  # of the fixed-point iteration that finds where a label ends up


class Bends(NamedTuple):
    """Gaussian pulls. They lead from a place in the crop to the place that it shows."""

    anchors: Tensor
    """(n,_PULLS,2)"""
    widths: Tensor
    """(n,_PULLS,1)"""
    pulls: Tensor
    """(n,_PULLS,2): zero for a face that is not bent."""

    @staticmethod
    def draw(points: Tensor, dice: Dice) -> "Bends":
        """For faces with these (n,T,2) tracked points in their windows."""
        shape = len(points), _PULLS
        chosen = constant(_ANCHORS, dice.device)[dice.below(len(_ANCHORS), *shape)]
        anchors = points[:, -BUILT_IN_COUNT:].take_along_dim(chosen[..., None], 1)
        widths = dice.uniform(_WIDTHS, *shape, 1)
        strengths = dice.normal(_STRENGTH, *shape, 2) * constant(_DIRECTIONS, dice.device)
        strengths = strengths.clamp(-_MAX_STRENGTH, _MAX_STRENGTH)
        return Bends(anchors, widths, strengths * widths * dice.happens(_CHANCE, len(points), 1, 1))

    def grid(self, size: int) -> Tensor:
        """(n,2,size,size): where in its window each pixel of a bent crop is read."""
        steps = pixel_centres(size, self.pulls.device)
        # A Gaussian is the product of one along the rows and one along the columns.
        bells = _bell((steps - self.anchors[..., None]) / self.widths[..., None])
        across, down = bells.unbind(2)
        pulled = (self.pulls.mT[:, :, None] * down.mT[:, None]).flatten(1, 2) @ across
        return pulled.unflatten(1, (2, size)).add_(pixel_grid(size, steps.device))

    def apply(self, labels: Labels) -> Labels:
        """The labels of the bent crops. What a bend does to the blendshapes is not known."""
        parts = labels.points, labels.contour_points, labels.irises
        moved = start = torch.cat(parts, 1).mT
        for _ in range(_ROUNDS):
            apart = (moved[:, None] - self.anchors[..., None]) / self.widths[..., None]
            moved = start - self.pulls.mT @ _bell(apart).prod(2)
        points, contour, irises = moved.mT.split([part.shape[1] for part in parts], 1)
        blendshapes = labels.blendshapes.masked_fill(self.pulls[:, 0, :1] != 0, torch.nan)
        return labels._replace(
            points=points, contour_points=contour, irises=irises, blendshapes=blendshapes
        )


def _bell(deviations: Tensor) -> Tensor:
    # Far out the result would be a denormal number, on which a CPU is very slow.
    return (-deviations.square().clamp(max=40) / 2).exp()
