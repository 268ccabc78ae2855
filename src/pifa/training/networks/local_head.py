"""`cascade.local_head` as a PyTorch module, and the way from one to the other."""

import numpy as np
import torch
from torch import Tensor, nn

from pifa.arrays import Floats, Integers
from pifa.cascade.local_head import (
    COVERED,
    FEATURE_STEPS,
    FIRST_CUE,
    GATE,
    MOVE_UNIT,
    READINGS,
    LocalHead,
    expressions_shape,
)
from pifa.geometry.shape_model import ShapeModel
from pifa.outputs import Outputs
from pifa.training.networks.device import floats
from pifa.training.networks.head_model import Look
from pifa.training.networks.int8 import quantize

_CUE_WEIGHT = 0.03  # cues and what they add are multiplied, so one of them must not start at zero
_EXPRESSION_UNIT = 0.2  # so many sites add to each blendshape that each must learn slowly
_LARGEST_WEIGHT = 127


class LocalModule(nn.Module):
    """Untrained, it changes nothing."""

    def __init__(self, model: ShapeModel, outputs: Outputs, channels: int) -> None:
        super().__init__()
        sites = model.tracked + 2 * ("irises" in outputs)
        weights = torch.zeros(sites, READINGS, channels)
        weights[:, FIRST_CUE:].normal_(0, _CUE_WEIGHT)
        self.weights, self.bias = nn.Parameter(weights), nn.Parameter(torch.zeros(sites, READINGS))
        self.expressions = nn.Parameter(torch.zeros(expressions_shape(outputs)))

    def forward(self, look: Look, maps: list[Tensor]) -> Look:
        """The look with its details corrected from two (n,c,h,w) maps.

        Its moves start from constants. The global head must still place each point by itself.
        """
        values, (landmarks, tracked) = look.values, (look.outline.shape[1], look.points.shape[1])
        sites = [look.contour_points, look.points[:, landmarks:, :2]]
        sites += [look.irises] if "irises" in values else []
        places = torch.cat(sites, 1).detach()
        features = torch.cat([_read(one, places) for one in maps], 2)
        readings = torch.einsum("nsc,src->nsr", features, self.weights) + self.bias
        moves = MOVE_UNIT * readings[..., :GATE] * readings[..., GATE, None].sigmoid()

        changed = {
            "move": values["move"].detach() + moves[:, :landmarks],
            "covered": values["covered"] + readings[:, :landmarks, COVERED],
        }
        if "irises" in values:
            changed["irises"] = values["irises"].detach() + moves[:, tracked:]
        if "blendshapes" in values:
            cues = readings[:, -len(self.expressions) :, FIRST_CUE:]
            added = _EXPRESSION_UNIT * torch.tensordot(cues, self.expressions, 2)
            changed["blendshapes"] = values["blendshapes"] + added
        fixed = look._replace(outline=look.outline.detach(), eyes=look.eyes.detach())
        return fixed.with_values(**changed)

    @torch.no_grad()
    def export(self, map_scales: Floats) -> LocalHead:
        """`map_scales` (C,) are what one step of each channel's eight bits stands for."""
        exact = self.weights.cpu().numpy() * map_scales
        weights, scales = quantize(exact.reshape(-1, len(map_scales)), _LARGEST_WEIGHT)
        return LocalHead(
            weights=np.ascontiguousarray(weights).reshape(exact.shape),
            scales=scales.reshape(self.bias.shape) / FEATURE_STEPS,
            bias=self.bias.cpu().numpy().copy(),
            expressions=_EXPRESSION_UNIT * self.expressions.cpu().numpy(),
        )

    @torch.no_grad()
    def restore(self, saved: LocalHead, map_scales: Floats, sources: Integers) -> None:
        """Go on from an exported head. Each site takes the weights of its entry of `sources`."""
        weights = saved.weights * saved.scales[..., None] * FEATURE_STEPS / map_scales
        self.weights.copy_(floats(weights[sources]))
        self.bias.copy_(floats(saved.bias[sources]))
        self.expressions.copy_(floats(saved.expressions / _EXPRESSION_UNIT))


def _read(maps: Tensor, places: Tensor) -> Tensor:
    """(n,S,c): the maps, interpolated at (n,S,2) places in their windows."""
    count, channels, side, _ = maps.shape
    places = ((places.nan_to_num() + 0.5) * side - 0.5).clamp(0, side - 1)
    corners = places.floor().clamp(max=side - 2)
    (left, top), (across, down) = corners.long().unbind(2), (places - corners).split(1, dim=2)
    first = (torch.arange(count, device=maps.device)[:, None] * side + top) * side + left
    cells = torch.stack([first, first + 1, first + side, first + side + 1])
    rows = maps.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, cells.flatten())
    top_left, top_right, bottom_left, bottom_right = rows.float().unflatten(0, cells.shape)
    return top_left.lerp(top_right, across).lerp(bottom_left.lerp(bottom_right, across), down)
