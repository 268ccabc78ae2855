"""`geometry.windows` for tensors. Here a window may also be stretched or mirrored."""

from typing import NamedTuple

import torch
from torch import Tensor

from pifa.training.networks.device import constant


class Windows(NamedTuple):
    """A window's (u, v), from -0.5 to 0.5, lies at `centres + axes @ (u, v)` in the image."""

    centres: Tensor
    """(n,2)"""
    axes: Tensor
    """(n,2,2)"""

    @staticmethod
    def square(centres: Tensor, sides: Tensor, rolls: Tensor) -> "Windows":
        """Rolls are in radians, clockwise."""
        return Windows(centres, turns(rolls) * sides[:, None, None])

    @staticmethod
    def round(points: Tensor, rolls: Tensor, zoom: float) -> "Windows":
        """At these angles, and `zoom` times the longer side of (n,P,2) points."""
        turn = turns(rolls)
        low, high = (points @ turn).aminmax(dim=1)
        centres = (turn * (low + high)[:, None]).sum(2) / 2
        return Windows.square(centres, zoom * (high - low).amax(1), rolls)

    @property
    def determinants(self) -> Tensor:
        a, b, c, d = self.axes.flatten(1).unbind(1)
        return a * d - b * c

    @property
    def sides(self) -> Tensor:
        return self.determinants.abs().sqrt()

    def moved(self, shifts: Tensor, growths: Tensor) -> "Windows":
        """Shifted by (n,2) in their own coordinates, and then enlarged by (n,) factors."""
        return Windows(self.to_image(shifts[:, None])[:, 0], self.axes * growths[:, None, None])

    def mirrored(self, which: Tensor) -> "Windows":
        """With left and right swapped where the (n,) flags are set."""
        flipped = self.axes * constant((-1.0, 1.0), which.device)
        return self._replace(axes=flipped.where(which[:, None, None], self.axes))

    def to_image(self, points: Tensor) -> Tensor:
        """Of (n,P,2) points."""
        return self.centres[:, None] + points @ self.axes.mT

    def from_image(self, points: Tensor) -> Tensor:
        """Of (n,P,2) points."""
        return (points - self.centres[:, None]) @ inverses(self.axes).mT


def inverses(matrices: Tensor) -> Tensor:
    """Of (n,2,2) matrices."""
    a, b, c, d = matrices.flatten(1).split(1, dim=1)
    return (torch.cat([d, -b, -c, a], 1) / (a * d - b * c)).unflatten(1, (2, 2))


def turns(radians: Tensor) -> Tensor:
    """(...,2,2) matrices that turn clockwise."""
    cos, sin = radians.cos(), radians.sin()
    return torch.stack([cos, -sin, sin, cos], -1).unflatten(-1, (2, 2))


def rolls_of(rotations: Tensor) -> Tensor:
    """(n,) radians, as `Projection.roll`."""
    return torch.atan2(-rotations[:, 0, 1], rotations[:, 1, 1])


def pixel_centres(size: int, device: torch.device) -> Tensor:
    """(size,): where a crop's columns, or its rows, lie in its window."""
    return (torch.arange(size, device=device) + 0.5) / size - 0.5


def pixel_grid(size: int, device: torch.device) -> Tensor:
    """(1,2,size,size): the u and the v of each of a crop's pixels."""
    steps = pixel_centres(size, device)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"))[None]
