"""`geometry.visibility` in a graph, for one face."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from pifa.geometry import visibility
from pifa.geometry.scheme import BUILT_IN_COUNT, JAW_POINTS
from pifa.training.networks.device import floats

# A row of flags for each stretch of the jaw. The empty one is first.
_STRETCHES = np.array(
    [
        [start <= point < stop for point in range(JAW_POINTS)]
        for start, stop in [(0, 0), *combinations(range(JAW_POINTS + 1), 2)]
    ]
)


def turned_logits(head: Tensor, rotation: Tensor, normals: Tensor) -> Tensor:
    """(T,) log odds that the head hides each of its (T,3) tracked points."""
    sight = rotation[2]
    by_normal = visibility.LOGITS_PER_FACING * (visibility.HIDDEN_BELOW + normals @ sight)
    # (y, z) is where the ray to the camera crosses the head's middle plane.
    x = head[:, 0]
    _, y, z = (head - (x / sight[0])[:, None] * sight).unbind(1)
    _, ys, zs = head[torch.tensor(visibility._PROFILE) - BUILT_IN_COUNT].unbind(1)
    shares = (y[:, None] - ys[:-1]) / ((ys[1:] - ys[:-1]).abs() + visibility._TINY)
    profile = zs[0] + shares.clamp(0, 1) @ (zs[1:] - zs[:-1])
    behind = (z - profile + visibility._PROFILE_MARGIN) / visibility._MM_PER_LOGIT
    may_be_behind = (x.abs() >= visibility._ON_PROFILE) & (x * sight[0] > 0) & (y < ys[-1])
    return by_normal.maximum(behind).where(may_be_behind, by_normal)


def with_unbroken_jaw(logits: Tensor) -> Tensor:
    """(T,) log odds of "turned away", changed so that the jaw's hidden part is one stretch."""
    first = len(logits) - BUILT_IN_COUNT
    own, jaw, rest = logits.tensor_split([first, first + JAW_POINTS])
    best = (floats(_STRETCHES) @ jaw).argmax(0, keepdim=True)
    return torch.cat([own, jaw.abs() * floats(2 * _STRETCHES - 1)[best][0], rest])
