"""Images of any sizes in one tensor, from which a whole batch of crops is cut at once."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from pifa.arrays import Pixels
from pifa.training.networks.device import floats, fusable
from pifa.training.networks.windows import Windows

_SUBPIXEL_BITS = 4  # the four weights of an interpolation then sum to 256
_SUBPIXELS = 2**_SUBPIXEL_BITS
_LEAST_SIDE = 2  # pixels, to interpolate between
_INSIDE = 1.01  # pixels from the far edge, which keeps a place's four neighbours in its image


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
        return _interpolate(self._words, starts, widths, kept, grid, whole)


@fusable
def _interpolate(
    words: Tensor, starts: Tensor, widths: Tensor, windows: Windows, grid: Tensor, frames: Tensor
) -> Crops:
    """In whole numbers, as `imaging.sampling` does. Red and blue share a word's arithmetic."""
    along_u, along_v = (_SUBPIXELS * windows.axes[..., None, None]).unbind(2)
    origins = _SUBPIXELS * windows.centres[..., None, None] + 0.5
    wanted = origins.addcmul(along_u, grid[:, :1]).addcmul_(along_v, grid[:, 1:]).int()
    places = wanted.clamp(*(_SUBPIXELS * frames[..., None, None]).int().unbind(1))
    is_outside = wanted.sub_(places).abs_().amax(1, keepdim=True) > _SUBPIXELS // 2
    right, below = (places & (_SUBPIXELS - 1)).unbind(1)
    columns, rows = places.bitwise_right_shift_(_SUBPIXEL_BITS).unbind(1)
    widths = widths[:, None, None]
    at = columns.addcmul(rows, widths.int()).long().add_(starts[:, None, None])

    red_blue, green = torch.zeros_like(right), torch.zeros_like(right)
    for down in _SUBPIXELS - below, below:
        for column, across in enumerate([_SUBPIXELS - right, right]):
            pixels, weights = (
                words[column:].index_select(0, at.flatten()).view_as(at),
                down * across,
            )
            red_blue.addcmul_(pixels & 0xFF00FF, weights)
            green.addcmul_(pixels.bitwise_and_(0xFF00), weights)
        at = at.add_(widths)
    sums = torch.stack([red_blue, green >> 8, red_blue >> 16], 1).bitwise_and_(0xFFFF)
    return Crops(sums.float().mul_(1 / (255 * _SUBPIXELS**2)), is_outside)
