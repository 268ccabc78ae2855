"""Images of any sizes in one tensor, from which a whole batch of crops is cut at once."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from pifa.arrays import Pixels
from pifa.training.networks.device import constant, floats, fusable
from pifa.training.networks.windows import Windows

_CHANNEL_SHIFTS = 0, 8, 16  # where red, green and blue lie in a pixel's word
_LEAST_SIDE = 2  # pixels, to interpolate between
_INSIDE = 1.001  # pixels from the far edge, which keeps a place's four neighbours in its image


class Crops(NamedTuple):
    pixels: Tensor
    """(n,3,S,S) from 0 to 1. Beyond an image, its edge is repeated."""
    is_outside: Tensor
    """(n,1,S,S): where that is."""


class ImageBank:
    """Each image is kept reduced by a factor of its own, but is addressed in its full pixels.

    Crops are interpolated and not averaged, so an image should be kept about as fine as they are.

    Attributes:
        sizes: (m,2): each image's full width and height.
    """

    def __init__(self, images: Iterable[tuple[Pixels, float]], device: torch.device) -> None:
        words, sizes, kept_sizes = bytearray(), [], []
        for pixels, zoom in images:
            image = Image.fromarray(pixels)
            width, height = (max(round(side * min(zoom, 1)), _LEAST_SIDE) for side in image.size)
            words += image.resize((width, height)).tobytes("raw", "RGBX")
            sizes.append(image.size)
            kept_sizes.append((width, height))
        self._words = torch.frombuffer(words, dtype=torch.int32).to(device)
        self.sizes, self._kept_sizes = floats(sizes, device), floats(kept_sizes, device)
        areas = self._kept_sizes.long().prod(1)
        self._starts = areas.cumsum(0) - areas

    def crops(
        self, rows: Tensor, windows: Windows, grid: Tensor, frames: Tensor | None = None
    ) -> Crops:
        """What the windows show of these images.

        Args:
            rows: (n,) indices of the images.
            windows: One in each.
            grid: (n or 1,2,S,S): where in its window each pixel is read.
            frames: (n,2,2): a first and a last pixel at which each image is taken to end.
        """
        sizes = self._kept_sizes[rows]
        zooms = sizes / self.sizes[rows]
        kept = Windows((windows.centres + 0.5) * zooms - 0.5, windows.axes * zooms[..., None])
        whole = torch.stack([torch.zeros_like(sizes), sizes - _INSIDE], 1)
        if frames is not None:
            whole = ((frames + 0.5) * zooms[:, None] - 0.5).clamp(whole[:, :1], whole[:, 1:])
        starts, widths = self._starts[rows], sizes[:, 0].long()
        shifts = constant(_CHANNEL_SHIFTS, rows.device).int()
        return _interpolate(self._words, starts, widths, kept, grid, whole, shifts)


@fusable
def _interpolate(
    words: Tensor,
    starts: Tensor,
    widths: Tensor,
    windows: Windows,
    grid: Tensor,
    frames: Tensor,
    shifts: Tensor,
) -> Crops:
    along_u, along_v = windows.axes[..., None, None].unbind(2)
    wanted = windows.centres[..., None, None].addcmul(along_u, grid[:, :1])
    wanted = wanted.addcmul_(along_v, grid[:, 1:])
    places = wanted.clamp(*frames[..., None, None].unbind(1))
    corners, widths = places.long(), widths[:, None, None]
    top_left = starts[:, None, None].addcmul(corners[:, 1], widths).add_(corners[:, 0])
    across, down = places.frac().split(1, dim=1)

    def colours(indices: Tensor) -> Tensor:
        picked = words.index_select(0, indices.flatten()).view_as(indices)
        return (picked[:, None] >> shifts[:, None, None]).bitwise_and_(255).float()

    above = colours(top_left).lerp_(colours(top_left + 1), across)
    below = colours(top_left + widths).lerp_(colours(top_left + (widths + 1)), across)
    is_outside = (places - wanted).abs_().amax(1, keepdim=True) > 0.5
    return Crops(above.lerp_(below, down).mul_(1 / 255), is_outside)
