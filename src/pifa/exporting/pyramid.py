"""`imaging.pyramid` in a graph, on (H,W,3) bytes."""

import math

import torch
from torch import Tensor

from pifa.exporting.tracing import (
    ANY_SIZE,
    Form,
    Step,
    count_up_to,
    operator,
    repeat,
    sizes_of,
    when,
)

MOST_OCTAVES = 32
LEVEL = Form(torch.uint8, (ANY_SIZE, ANY_SIZE, 3))

_HAMMING = 0.54, 0.46  # the window's constant, and the weight of its cosine
_TAPS = -1.0, 0.0, 1.0, 2.0  # from the pixel before a place: enough to shrink by up to a half
_TINY = 1e-6  # keeps the sinc from dividing by zero


def first_level(image: Tensor, scale: Tensor) -> Tensor:
    """The image at that scale. One that would vanish keeps a row or a column."""

    def may_halve(level: Tensor, factor: Tensor) -> Tensor:
        return (factor <= 0.5) & (shorter_side(level) >= 2)

    def step(_: Tensor, state: tuple[Tensor, Tensor]) -> Step[tuple[Tensor, Tensor], tuple[()]]:
        half = halved(state[0]), 2 * state[1]
        return Step(half, may_halve(*half), ())

    (level, factor), _ = repeat(step, (image, scale), MOST_OCTAVES, may_halve(image, scale))
    return when(factor != 1, lambda level: _resized(_resized(level, factor), factor), level)


def shorter_side(level: Tensor) -> Tensor:
    return sizes_of(level)[:2].amin(0)


def halved(level: Tensor) -> Tensor:
    """The means of 2x2 blocks. A convolution makes them without a copy of the image in floats."""
    one, zero = torch.tensor(1.0), torch.tensor(0, dtype=torch.uint8)
    # (2 * sum + 1) / 8 rounds a half upwards.
    weights = (2 * torch.eye(3))[..., None, None].repeat(1, 1, 2, 2).to(torch.int8)
    inputs = [level[None].permute(0, 3, 1, 2), one, zero, weights, one, zero.to(torch.int8)]
    inputs += [8 * one, zero, torch.ones(3, dtype=torch.int32)]
    form = Form(torch.uint8, (1, 3, ANY_SIZE, ANY_SIZE))
    return operator("QLinearConv", inputs, form, strides=[2, 2]).permute(0, 2, 3, 1).squeeze(0)


def _resized(level: Tensor, factor: Tensor) -> Tensor:
    """With its height changed by Pillow's Hamming filter, and then its rows and columns swapped."""
    height = sizes_of(level)[0].float()
    places = (count_up_to((height * factor).clamp(min=1)) + 0.5) / factor - 0.5
    rows = places.floor() + torch.tensor(_TAPS)[:, None]
    angles = math.pi * ((rows - places).abs() * factor.clamp(max=1)).clamp(_TINY, 1.0)
    weights = angles.sin() / angles * (_HAMMING[0] + _HAMMING[1] * angles.cos())
    weights = (weights * ((rows >= 0) & (rows < height))).clamp(min=_TINY**2)
    weights, rows = weights / weights.sum(0), rows.relu().minimum(height - 1).long()
    total = torch.tensor(0.5)
    for tap in range(len(_TAPS)):
        total = total + level.index_select(0, rows[tap]).float() * weights[tap, :, None, None]
    return total.to(torch.uint8).transpose(0, 1)
