"""AFLW2000-3D's pose convention."""

import numpy as np
from scipy.spatial.transform import Rotation

from pifa.arrays import Floats
from pifa.geometry.pose import rotation_from_angles

_POSE_LIMIT = 99.0  # degrees. The protocol leaves out faces beyond it, whose angles are unreliable
_NEUTRAL_GAP = -2.3  # degrees of pitch between the benchmark's upright head and ours
_FLIP = np.diag([1.0, -1.0, -1.0])  # the benchmark's y points up, and its z towards the camera


def benchmark_angles(rotation: Floats) -> Floats:
    """Our rotations as the benchmark's pitch, yaw and roll, in degrees."""
    theirs = _FLIP @ rotation @ _FLIP @ rotation_from_angles(0.0, _NEUTRAL_GAP, 0.0)
    return -np.asarray(Rotation.from_matrix(theirs).as_euler("XYZ", degrees=True))


def pose_error(rotations: Floats, angles: Floats) -> float | None:
    """The mean absolute error, over the faces whose true angles are all within the limit."""
    within = np.abs(angles).max(axis=1) <= _POSE_LIMIT
    if not within.any():
        return None
    return float(np.abs(benchmark_angles(rotations) - angles)[within].mean())
