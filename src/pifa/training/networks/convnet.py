"""The one kind of network that we train: plain dense convolutions, which suit a CPU best."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from pifa.arrays import Floats, Integers, Pixels
from pifa.imaging.contrast import GREY

PIXEL_SCALE = 1 / 64
"""Brings pixels, less mid-grey, to about unit size."""
_HEAD_WEIGHT = 0.003  # small, so that an untrained network gives nearly its `centres`


class Conv(NamedTuple):
    channels: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1


class ConvNet(nn.Module):
    """Convolutions with batch normalisation and ReLU, then a linear head on each cell.

    The first convolution cuts the image into patches: its stride is its kernel, unpadded.
    The head learns values of about unit size: its output is `centres + units * head`.
    """

    centres: Tensor
    units: Tensor
    frozen_statistics = False
    """Whether batch normalisation keeps its running statistics in training too."""

    def __init__(self, convs: Sequence[Conv], centres: Floats, units: Floats) -> None:
        super().__init__()
        self.patch = convs[0].kernel
        self.convs, self.norms, channels = nn.ModuleList(), nn.ModuleList(), 3
        for conv in convs:
            self.convs.append(
                nn.Conv2d(
                    channels, conv.channels, conv.kernel, conv.stride, conv.padding, bias=False
                )
            )
            self.norms.append(nn.BatchNorm2d(conv.channels))
            channels = conv.channels
        self.head = nn.Linear(channels, len(centres))
        nn.init.normal_(self.head.weight, std=_HEAD_WEIGHT)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("centres", torch.tensor(centres, dtype=torch.float32))
        self.register_buffer("units", torch.tensor(units, dtype=torch.float32))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.centres.device

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.norms.train(mode and not self.frozen_statistics)
        return self

    def layers(self) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
        return list(zip(self.convs, self.norms, strict=True))  # type: ignore[arg-type]

    def keep_outputs(self, sources: Integers, centres: Floats, units: Floats) -> None:
        """Make the head give these of its outputs, in this order, some perhaps twice.

        A source of -1 is a new output, which starts at its entry of `centres` and has its `units`.
        """
        is_old = torch.tensor(sources >= 0)
        self.head.weight = nn.Parameter(self.head.weight.detach()[sources] * is_old[:, None])
        self.head.bias = nn.Parameter(self.head.bias.detach()[sources] * is_old)
        self.centres = self.centres[sources].where(is_old, torch.tensor(centres).float())
        self.units = self.units[sources].where(is_old, torch.tensor(units).float())

    def activations(self, pixels: Pixels) -> list[Tensor]:
        """The scaled (n,H,W,3) pixels, then what each convolution makes of them."""
        # A pixel's eight bits fit bfloat16 exactly. Evaluation stays in float32, because the
        # export takes its ranges from it.
        in_bfloat16 = self.training and _has_bfloat16(self.device)
        dtype = torch.bfloat16 if in_bfloat16 else torch.float32
        scaled = torch.from_numpy(pixels).to(self.device, dtype).sub_(GREY).mul_(PIXEL_SCALE)
        activations = [scaled.permute(0, 3, 1, 2)]
        with torch.autocast(self.device.type, torch.bfloat16, in_bfloat16):
            for conv, norm in self.layers():
                activations.append(torch.relu_(norm(conv(activations[-1]))))
        return activations

    def forward(self, pixels: Pixels) -> Tensor:
        """(n,h,w,C) values."""
        values: Tensor = self.head(self.activations(pixels)[-1].permute(0, 2, 3, 1).float())
        return (self.centres + self.units * values).cpu()


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, that is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
