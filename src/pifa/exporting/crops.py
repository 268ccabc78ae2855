"""`imaging.sampling` in a graph. It too reads only the pixels that it needs."""

from typing import NamedTuple

import torch
from torch import Tensor

from pifa.exporting.tracing import Form, count_up_to, either, operator, sizes_of
from pifa.imaging import sampling
from pifa.imaging.contrast import GREY
from pifa.training.networks.convnet import PIXEL_SCALE
from pifa.training.networks.lighting import standardized
from pifa.training.networks.windows import Windows, pixel_grid

_FEWEST_TAPS = 4
_CORNERS = (0.0, 1.0, 0.0, 1.0), (0.0, 0.0, 1.0, 1.0)  # the x and the y of four neighbours


class FlatImage(NamedTuple):
    """An image's bytes in one row. A fourth channel is passed over."""

    flat: Tensor
    last: Tensor
    """(2,): the x and the y of its last pixel."""
    strides: Tensor
    """(2,): the bytes from a pixel to the next, across and down."""

    @staticmethod
    def of(image: Tensor) -> "FlatImage":
        height, width, channels = sizes_of(image).unbind()
        last, strides = torch.stack([width, height]) - 1, torch.stack([channels, width * channels])
        return FlatImage(image.reshape(-1), last.float(), strides.int())

    def fetch(self, xs: Tensor, ys: Tensor) -> Tensor:
        """The reds, greens and blues at these places, in one row. Beyond it, its edge repeats."""
        zero = torch.tensor(0.0)
        across, down = (
            operator("Clip", [places, zero, self.last[axis]], Form.of(places)).int()
            * self.strides[axis]
            for axis, places in enumerate([xs, ys])
        )
        at = (across + down).reshape(1, -1) + torch.arange(3, dtype=torch.int32)[:, None]
        at = at.reshape(-1)
        return operator("GatherElements", [self.flat, at], Form.of(at)._replace(dtype=torch.uint8))


def standard_crop(image: FlatImage, window: Windows, size: int) -> Tensor:
    """(1,size,size,3) bytes through one window, as a network takes them."""
    axes, step = window.axes[0] / size, window.axes[0, :, 0].norm() / size
    grid = size * pixel_grid(size, torch.device("cpu")).reshape(2, -1)
    places = axes @ grid + window.centres.mT
    crop = either(
        step >= sampling.AVERAGE_FROM,
        lambda places: _averaged(image, places, axes, step),
        lambda places: _interpolated(image, places),
        places,
    )
    crop = standardized((crop + 0.5).floor().reshape(1, 3, size, size) / 255)
    return (crop / PIXEL_SCALE + (GREY + 0.5)).to(torch.uint8).permute(0, 2, 3, 1)


def _interpolated(image: FlatImage, places: Tensor) -> Tensor:
    """(3,P) at (2,P) places."""
    places = (places * sampling._SUBPIXELS + 0.5).floor() / sampling._SUBPIXELS
    corner = places.floor()
    (x, y), (across, down) = corner.unbind(), (places - corner).unbind()
    rights, belows = torch.tensor(_CORNERS)[..., None].unbind()
    taps = image.fetch(x + rights, y + belows).reshape(3, 2, 2, -1).float()
    above, below = taps[:, :, 0].lerp(taps[:, :, 1], across).unbind(1)
    return above.lerp(below, down)


def _averaged(image: FlatImage, places: Tensor, axes: Tensor, step: Tensor) -> Tensor:
    """(3,P): the means of taps on a golden-ratio lattice round (2,P) places."""
    needed = (step / sampling._TAP_SPACING).clamp(_FEWEST_TAPS, sampling._MAX_TAPS)
    taps = (2 ** needed.log2().ceil()).round()
    ranks = count_up_to(taps) - (taps - 1) / 2
    turns = ranks * sampling._GOLDEN
    offsets = axes @ torch.stack([ranks / taps, turns - turns.round()]) + 0.5
    xs, ys = (places[axis] + offsets[axis, :, None] for axis in range(2))
    return image.fetch(xs, ys).reshape(3, -1, places.shape[1]).float().sum(1) / taps
