"""Which points the head hides: by their normals (PIFA, Eq. 10), and behind the face's profile."""

import math

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel
from pifa.geometry.scheme import BUILT_IN_COUNT, JAW_POINTS, built_in_indices
from pifa.geometry.shape_model import built_in_part

HIDDEN_BELOW = -0.2
"""A point on the outline is edge-on and still seen, so "hidden" begins a little past zero."""
LOGITS_PER_FACING = 10.0  # a point then goes from seen to hidden within about 25 degrees

# The line down the middle of the face, from between the eyes to the chin.
_PROFILE = built_in_indices(
    "nose_bridge_1 nose_bridge_2 nose_bridge_3 nose_tip nose_base upper_lip lower_lip chin"
)
_ON_PROFILE = 4.0  # mm from the middle: such a point is part of the profile, and not behind it
_PROFILE_MARGIN = 5.0  # mm: the nose is wide, so a ray that passes this close in front is blocked
_MM_PER_LOGIT = 3.0
_TINY = 1e-9  # keeps two profile points of the same height from dividing by zero


@kernel
def face_camera(rotation: Floats, normals: Floats, facing: Floats) -> None:
    """Write how squarely each of (N,3) normals faces the camera, -1 to 1, into `facing` (N,)."""
    for i in range(len(normals)):
        # Our z points away from the camera and the paper's towards it, so the sign differs.
        facing[i] = -(
            rotation[2, 0] * normals[i, 0]
            + rotation[2, 1] * normals[i, 1]
            + rotation[2, 2] * normals[i, 2]
        )


@kernel
def turned_logits(head: Floats, rotation: Floats, normals: Floats) -> Floats:
    """(T,) log odds that the head hides each of its (T,3) tracked points.

    Normals are not enough: the inner corner of the far eye still faces the camera when the nose
    is in its way. So a point on the far side is also hidden if its ray passes behind the profile.
    """
    facing, logits, built_in = np.empty(len(head)), np.empty(len(head)), built_in_part(head)
    face_camera(rotation, normals, facing)
    for i in range(len(head)):
        logits[i] = LOGITS_PER_FACING * (HIDDEN_BELOW - facing[i])
        is_on_far_side = head[i, 0] * rotation[2, 0] > 0
        if abs(head[i, 0]) < _ON_PROFILE or not is_on_far_side:
            continue
        # (y, z) is where the ray to the camera crosses the head's middle plane.
        distance = head[i, 0] / rotation[2, 0]
        y, z = head[i, 1] - distance * rotation[2, 1], head[i, 2] - distance * rotation[2, 2]
        profile_z = built_in[_PROFILE[0], 2]
        for step in range(1, len(_PROFILE)):
            upper, lower = built_in[_PROFILE[step - 1]], built_in[_PROFILE[step]]
            if y > upper[1]:
                share = min((y - upper[1]) / (abs(lower[1] - upper[1]) + _TINY), 1.0)
                profile_z = upper[2] + share * (lower[2] - upper[2])
        is_above_chin = y < built_in[_PROFILE[-1], 1]
        if is_above_chin:
            logits[i] = max(logits[i], (z - profile_z + _PROFILE_MARGIN) / _MM_PER_LOGIT)
    return logits


@kernel
def with_unbroken_jaw(logits: Floats) -> Floats:
    """(T,) log odds of "turned away", changed so that the jaw's hidden part is one stretch.

    A head hides one side of its jaw, but each point is judged alone, and those near the outline
    fall either way. The stretch is the one whose log odds have the largest sum.
    """
    first = len(logits) - BUILT_IN_COUNT
    start, total, best_start, best_end, best_total = first, 0.0, first, first, 0.0
    for i in range(first, first + JAW_POINTS):
        if total <= 0:
            start, total = i, 0.0
        total += logits[i]
        if total > best_total:
            best_start, best_end, best_total = start, i + 1, total
    mended = np.empty(len(logits))
    for i in range(len(logits)):
        mended[i] = logits[i]
        if first <= i < first + JAW_POINTS:
            mended[i] = math.copysign(logits[i], 1.0 if best_start <= i < best_end else -1.0)
    return mended
