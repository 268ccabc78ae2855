"""Which of a scheme's 3D points are mirror images of each other."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from pifa.arrays import Floats, Integers

MIRROR = np.array([-1, 1, 1])
"""Multiplying by this mirrors a point across the middle of the head."""
_AXIS_WEIGHTS = 1, 1, 0.3  # 2D labels tell a point's depth least surely
_MAX_ASYMMETRY = 12.5  # mm from a point to its twin's mirror image


def infer_mirror(places: Floats) -> Integers | None:
    """(N,): the twin of each of (N,3) points, or None if some have none."""
    gaps = np.linalg.norm((places[:, None] - places * MIRROR) * _AXIS_WEIGHTS, axis=2)
    _, twins = linear_sum_assignment(gaps**2)
    is_mutual = (twins[twins] == np.arange(len(twins))).all()
    return twins if is_mutual and is_symmetric(places, twins) else None


def is_symmetric(places: Floats, mirror: Integers) -> bool:
    """Whether each of (N,3) points lies near the mirror image of its twin in `mirror`."""
    gaps = (places - places[mirror] * MIRROR) * _AXIS_WEIGHTS
    return bool(np.linalg.norm(gaps, axis=1).max() < _MAX_ASYMMETRY)
