"""`face_mesh.vertices` and `geometry.gaze` in a graph, for one face, in the head's millimetres."""

import numpy as np
import torch
from torch import Tensor

from pifa.exporting.tracing import Step, repeat
from pifa.face_mesh import vertices
from pifa.face_mesh.parts import SKIN_VERTICES
from pifa.face_mesh.stored import MeshMap
from pifa.geometry import gaze
from pifa.geometry.eyes import EYE_POINTS
from pifa.geometry.gaze import EYEBALL
from pifa.training.networks.device import floats
from pifa.training.networks.windows import inverses

_LEAST_WEIGHT = 1e-6  # even if neither eye is visible, there must be a mean


def skin(landmarks: Tensor, stored: MeshMap) -> Tensor:
    """(468,3) for (68,3) landmarks."""
    ways = landmarks - floats(stored.mean_landmarks)
    origin = ways.mean(0)
    ways = ways - origin
    modes = len(stored.basis)
    coefficients = ways.reshape(1, -1) @ floats(stored.to_coefficients.reshape(-1, modes))
    bulges = coefficients @ floats(stored.basis[:, :SKIN_VERTICES].reshape(modes, -1))
    skinned = (ways.mT @ floats(stored.skinning[:, :SKIN_VERTICES])).mT
    points = floats(stored.mean[:SKIN_VERTICES]) + origin + skinned + bulges.reshape(-1, 3)

    # Lids and lips meet where they would cross.
    pairs = vertices._FACING_PAIRS.T
    upper, lower = points[torch.tensor(pairs)].unbind()
    middle, apart = (upper + lower) / 2, lower - upper
    gap = apart[:, 1:2].relu()
    half = apart.maximum(-gap).minimum(gap) / 2
    sources = np.arange(SKIN_VERTICES)
    sources[pairs.ravel()] = SKIN_VERTICES + np.arange(pairs.size)
    return torch.cat([points, middle - half, middle + half])[torch.tensor(sources)]


def eyes(
    irises: Tensor, landmarks: Tensor, rotation: Tensor, visibility: Tensor
) -> tuple[Tensor, Tensor]:
    """The (3,) direction that they look in, and the irises' (10,3) vertices.

    `irises` (2,2) are in millimetres from the head's origin, along the image's axes.
    """
    way = torch.tensor([0.0, EYEBALL.down, EYEBALL.back])
    centres, axes = landmarks[torch.tensor(gaze._CORNERS)].mean(1) + way, rotation[:2]
    weights = visibility[torch.tensor(EYE_POINTS)].mean(1) + _LEAST_WEIGHT
    seen = weights @ (irises - centres @ axes.mT) / (EYEBALL.radius * weights.sum())
    direction = _turn_of_eyes(seen, axes)

    on_eyeballs = centres + EYEBALL.radius * direction
    strays = irises - on_eyeballs @ axes.mT
    excess = (strays.norm(dim=1, keepdim=True) / gaze._MAX_STRAY).clamp(min=1)
    # The first two columns of `perspective.towards`, for the reversed direction.
    sideways, forwards = direction[:2], direction[2:]
    flat = torch.eye(2) - sideways[:, None] * sideways / (1 - forwards)
    rim = floats(gaze._IRIS) @ torch.cat([flat, sideways[:, None]], 1)
    return direction, ((on_eyeballs + (strays / excess) @ axes)[:, None] + rim).reshape(-1, 3)


def _turn_of_eyes(seen: Tensor, axes: Tensor) -> Tensor:
    """Gauss-Newton steps towards the direction that (2,3) axes show as `seen`."""
    prior = (gaze._IRIS_NOISE / EYEBALL.radius / gaze._USUAL_TURN) ** 2 / 2

    def step(_: Tensor, direction: Tensor) -> Step[Tensor, tuple[()]]:
        sideways, forwards = direction[:2], direction[2:]
        slopes = axes @ torch.cat([torch.eye(2), -(sideways / forwards)[None]])
        normal = slopes.mT @ slopes + prior * torch.eye(2)
        miss = (seen - axes @ direction) @ slopes - prior * sideways
        sideways = sideways + inverses(normal[None])[0] @ miss
        sideways = sideways / (sideways.norm() / gaze._MAX_TURN).clamp(min=1)
        forwards = -(1 - sideways.square().sum(0, keepdim=True)).sqrt()
        return Step(torch.cat([sideways, forwards]), torch.tensor(True), ())

    return repeat(step, torch.tensor([0.0, 0.0, -1.0]), most=gaze._STEPS)[0]
