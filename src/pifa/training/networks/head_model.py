"""The shape model and the camera as a PyTorch module, so that a loss can see through them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from pifa.geometry.contour import SOFTNESS, sliding_points
from pifa.geometry.eyes import EYE_POINTS
from pifa.geometry.shape_model import ShapeModel
from pifa.training.networks.device import floats
from pifa.training.networks.windows import rolls_of

_NEIGHBOURS = 2
_TINY = 1e-20


class Look(NamedTuple):
    """What a network makes of n crops. Lengths are in window sides, and shapes in millimetres."""

    values: dict[str, Tensor]
    """Its outputs by name. They are not decoded: a probability comes as log odds."""
    scale: Tensor
    rotation: Tensor
    shapes: Tensor
    """(n,T,3)"""
    points: Tensor
    """(n,T,3): the shapes in the window, and their depth."""
    outline: Tensor
    """(n,N,2): the contour points as the shape model puts them."""
    eyes: Tensor
    """(n,2,2): the mean of each eye's points."""

    @property
    def contour_points(self) -> Tensor:
        return self.outline + self.values["move"]

    @property
    def irises(self) -> Tensor:
        return self.eyes + self.values["irises"]

    def take(self, rows: slice) -> "Look":
        values = {name: own[rows] for name, own in self.values.items()}
        return Look(values, *(field[rows] for field in self[1:]))

    def with_values(self, **changed: Tensor) -> "Look":
        return self._replace(values=self.values | changed)


class HeadModel(nn.Module):
    mean: Tensor
    basis: Tensor
    offsets: Tensor
    sliding: Tensor
    paths: Tensor
    eye_points: Tensor
    neighbours: Tensor
    """(N,_NEIGHBOURS): the landmarks that are nearest to each."""

    def __init__(self, model: ShapeModel) -> None:
        super().__init__()
        self.landmarks, self.tracked = model.landmarks, model.tracked
        sliding, points = np.flatnonzero(sliding_points(model.paths)), model.mean[: model.landmarks]
        by_distance = np.argsort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)
        buffers = {
            "mean": floats(model.mean),
            "basis": floats(model.basis),
            "offsets": floats(model.contour_offsets),
            "sliding": torch.tensor(sliding),
            "paths": torch.tensor(model.paths[sliding]),
            "eye_points": torch.tensor(model.built_in.start + EYE_POINTS),
            "neighbours": torch.tensor(by_distance[:, 1 : 1 + _NEIGHBOURS]),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, values: dict[str, Tensor]) -> Look:
        """Pose the shapes that a network's outputs describe."""
        scale, rotation = nearest_rotations(values["axes"])
        axes, origin = scale[:, None, None] * rotation, pad(values["translation"][:, None], (0, 1))
        shapes = self._heads(values["coefficients"], slice(self.tracked))
        points = shapes @ axes.mT + origin
        shifts = self._contour_shifts(rotation.detach(), values["coefficients"].detach())
        outline = points[:, : self.landmarks, :2] + shifts @ axes[:, :2].mT
        eyes = points[:, self.eye_points, :2].mean(2)
        return Look(values, scale, rotation, shapes, points, outline, eyes)

    def _heads(self, coefficients: Tensor, which: slice | Tensor) -> Tensor:
        return self.mean[which] + torch.tensordot(coefficients, self.basis[:, which], 1)

    def _contour_shifts(self, rotation: Tensor, coefficients: Tensor) -> Tensor:
        """(n,N,3) millimetres from each landmark to its contour point. See `contour.slide`."""
        rolls = rolls_of(rotation)[:, None]
        sideways = rolls.cos() * rotation[:, 0] + rolls.sin() * rotation[:, 1]
        x, _, z = sideways[..., None, None].unbind(1)
        paths = self._heads(coefficients, self.paths)
        outward = paths[..., :1, 0].sign() * (x * paths[..., 0] + z * paths[..., 2])
        weights = (outward / (SOFTNESS * torch.hypot(x, z) + _TINY)).softmax(2)
        slides = (weights[:, :, None] @ paths)[:, :, 0] - self._heads(coefficients, self.sliding)
        return self.offsets.expand(len(paths), -1, -1).index_add(1, self.sliding, slides)


def nearest_rotations(axes: Tensor) -> tuple[Tensor, Tensor]:
    """`geometry.state.nearest_rotations`, with gradients."""
    x, y = axes[:, 0], axes[:, 1]
    normal = normalize(torch.linalg.cross(x, y), dim=1, eps=_TINY)
    first = x + torch.linalg.cross(y, normal)
    scales, first = first.norm(dim=1) / 2, normalize(first, dim=1, eps=_TINY)
    return scales, torch.stack([first, torch.linalg.cross(normal, first), normal], dim=1)
