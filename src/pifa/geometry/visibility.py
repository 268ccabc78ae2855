"""Visibility from surface normals (PIFA, Eq. 10), and from the face's own profile."""

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel
from pifa.geometry.pose import decompose
from pifa.geometry.windows import FRAME

# A point on the outline is edge-on and still seen, so "hidden" begins a little past zero.
HIDDEN_BELOW = -0.2
_SHARPNESS = 10.0
_PROFILE = 27, 28, 29, 30, 33, 51, 57, 8  # built-in points, from between the eyes to the chin
_MIDDLE, _GRAZE, _SOFTNESS = 4.0, -5.0, 3.0  # mm. The nose is wide, so a near miss hides too


@kernel
def face_camera(rotation: Floats, normals: Floats, facing: Floats) -> None:
    """Write how squarely each of (N,3) normals faces the camera, -1 to 1, into `facing` (N,)."""
    for i in range(len(normals)):
        # Our z points away from the camera, the paper's towards it: hence the sign.
        facing[i] = -(
            rotation[2, 0] * normals[i, 0]
            + rotation[2, 1] * normals[i, 1]
            + rotation[2, 2] * normals[i, 2]
        )


@kernel
def turned_logits(head: Floats, projection: Floats, normals: Floats) -> Floats:
    """(T,) log odds that the head hides each tracked point: by its normal, or behind the nose.

    The inner corner of the far eye still faces the camera when the face's middle is in its way.
    """
    rotation, facing = np.empty((3, 3)), np.empty(len(normals))
    decompose(projection, rotation)
    face_camera(rotation, normals, facing)
    logits, first = np.empty(len(facing)), len(facing) - FRAME
    for i in range(len(facing)):
        logits[i] = _SHARPNESS * (HIDDEN_BELOW - facing[i])
        if first < 0 or abs(head[i, 0]) < _MIDDLE or head[i, 0] * rotation[2, 0] <= 0:
            continue
        # Where the ray to the camera crosses the middle of the head, and how deep in it that is.
        way = head[i, 0] / rotation[2, 0]
        y, z = head[i, 1] - way * rotation[2, 1], head[i, 2] - way * rotation[2, 2]
        front = head[first + _PROFILE[0], 2]
        for step in range(1, len(_PROFILE)):
            upper, lower = head[first + _PROFILE[step - 1]], head[first + _PROFILE[step]]
            if y > upper[1]:
                share = min((y - upper[1]) / (abs(lower[1] - upper[1]) + 1e-9), 1.0)
                front = upper[2] + share * (lower[2] - upper[2])
        if y < head[first + _PROFILE[-1], 1]:
            logits[i] = max(logits[i], (z - front - _GRAZE) / _SOFTNESS)
    return logits
