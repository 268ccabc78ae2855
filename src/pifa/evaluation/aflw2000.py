"""AFLW2000-3D's pose convention."""

import numpy as np
from scipy.spatial.transform import Rotation

from pifa.arrays import Floats
from pifa.geometry.pose import rotation_from_angles

_POSE_LIMIT = 99.0
_NEUTRAL_GAP = -2.3  # degrees of pitch between the benchmark's upright head and ours
_FLIP = np.diag([1.0, -1.0, -1.0])


def benchmark_angles(rotation: Floats) -> Floats:
    """Our rotations as the benchmark's pitch, yaw and roll, in degrees."""
    theirs = _FLIP @ rotation @ _FLIP @ rotation_from_angles(0.0, _NEUTRAL_GAP, 0.0)
    return -np.asarray(Rotation.from_matrix(theirs).as_euler("XYZ", degrees=True))


def pose_error(rotations: Floats, angles: Floats) -> float | None:
    """The mean absolute error, over the faces whose true angles are all within the limit."""
    within = np.abs(angles).max(axis=1) <= _POSE_LIMIT
    return (
        float(np.abs(benchmark_angles(rotations) - angles)[within].mean()) if within.any() else None
    )
