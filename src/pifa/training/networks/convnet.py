"""The one kind of network that we train: plain dense convolutions, which suit a CPU best."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from pifa.arrays import Floats, Integers
from pifa.training.networks.device import floats, has_bfloat16

PIXEL_SCALE = 1 / 64
"""Brings pixels, less mid-grey, to about unit size."""
_HEAD_WEIGHT = 0.003  # small, so that an untrained network gives nearly its `centres`


class Conv(NamedTuple):
    channels: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1


class Taps(NamedTuple):
    """The two feature maps that a local head reads, by the index of their convolution."""

    shallow: int
    deep: int
    branch: int
    """The channels of one more convolution, which only the deep map goes through."""


class Scaling(NamedTuple):
    """A head learns values of about unit size. Its output is `centres + units * head`."""

    centres: Floats
    units: Floats


class Head(nn.Linear):
    centres: Tensor
    units: Tensor

    def __init__(self, channels: int, scaling: Scaling) -> None:
        super().__init__(channels, len(scaling.centres))
        nn.init.normal_(self.weight, std=_HEAD_WEIGHT)
        nn.init.zeros_(self.bias)
        self.register_buffer("centres", floats(scaling.centres))
        self.register_buffer("units", floats(scaling.units))

    def forward(self, input: Tensor) -> Tensor:
        return self.centres + self.units * super().forward(input.float())

    def keep_outputs(self, sources: Integers, scaling: Scaling) -> None:
        """Give these of the outputs, in this order, some perhaps twice.

        A source of -1 is a new output, which starts at its centre in `scaling` and has its unit.
        """
        is_old = torch.tensor(sources >= 0)
        self.weight = nn.Parameter(self.weight.detach()[sources] * is_old[:, None])
        self.bias = nn.Parameter(self.bias.detach()[sources] * is_old)
        self.centres = self.centres[sources].where(is_old, floats(scaling.centres))
        self.units = self.units[sources].where(is_old, floats(scaling.units))


class Seen(NamedTuple):
    values: Tensor | None
    """(n,h,w,C), if the network has a head."""
    maps: list[Tensor]
    """Two (n,c,h,w), if it has taps."""


class ConvNet(nn.Module):
    """Convolutions with batch normalisation and ReLU, then a linear head on each cell.

    The first convolution cuts the image into patches: its stride is its kernel, unpadded. With
    `taps`, the branch comes last among `convs` and `norms`.
    """

    frozen_statistics = False
    """Whether batch normalisation keeps its running statistics in training too."""

    def __init__(
        self, convs: Sequence[Conv], scaling: Scaling | None, taps: Taps | None = None
    ) -> None:
        super().__init__()
        self.patch, self.depth, self.taps = convs[0].kernel, len(convs), taps
        # For each convolution, the activation that it takes. The pixels are number 0.
        self.inputs = [*range(len(convs)), *([taps.deep + 1] if taps else [])]
        convs = [*convs, *([Conv(taps.branch)] if taps else [])]
        channels = [3, *(conv.channels for conv in convs)]
        self.convs, self.norms = nn.ModuleList(), nn.ModuleList()
        for conv, given in zip(convs, self.inputs, strict=True):
            self.convs.append(nn.Conv2d(channels[given], *conv, bias=False))
            self.norms.append(nn.BatchNorm2d(conv.channels))
        self.head = scaling and Head(channels[self.depth], scaling)
        self.tapped = [taps.shallow + 1, len(convs)] if taps else []
        self.map_channels = sum(channels[index] for index in self.tapped)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.norms.train(mode and not self.frozen_statistics)
        return self

    def layers(self) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
        return list(zip(self.convs, self.norms, strict=True))  # type: ignore[arg-type]

    def activations(self, pixels: Tensor, in_bfloat16: bool = False) -> list[Tensor]:
        """The scaled (n,3,H,W) pixels, then what each convolution makes of them."""
        activations = [pixels]
        with torch.autocast(pixels.device.type, torch.bfloat16) if in_bfloat16 else nullcontext():
            for (conv, norm), given in zip(self.layers(), self.inputs, strict=True):
                sums = conv(activations[given]) if given else self._of_patches(pixels, conv.weight)
                activations.append(torch.relu_(norm(sums)))
        return activations

    def _of_patches(self, pixels: Tensor, weights: Tensor) -> Tensor:
        """The first convolution as a product of matrices, which learns faster on three channels."""
        patches = pixels.unflatten(3, (-1, self.patch)).unflatten(2, (-1, self.patch))
        patches = patches.permute(0, 2, 4, 1, 3, 5).flatten(3)
        return linear(patches, weights.flatten(1)).permute(0, 3, 1, 2)

    def forward(self, pixels: Tensor) -> Seen:
        activations = self.activations(pixels, has_bfloat16(pixels.device))
        cells = activations[self.depth].permute(0, 2, 3, 1)
        values = self.head(cells) if self.head else None
        return Seen(values, [activations[index] for index in self.tapped])
