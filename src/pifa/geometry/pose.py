"""Rotations and the weak-perspective camera, for one face inside a kernel.

Axes are x right, y down and z away from the camera, and R = Rz(roll) Rx(pitch) Ry(yaw). Code
outside kernels uses `geometry.state`, which does the same for many faces, by name.
"""

import math

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel


@kernel
def rotation_from_angles(yaw: float, pitch: float, roll: float) -> Floats:
    """The (3,3) rotation for angles in degrees."""
    (cy, sy), (cp, sp), (cr, sr) = direction(yaw), direction(pitch), direction(roll)
    return np.array(
        (
            (cr * cy - sr * sp * sy, -sr * cp, cr * sy + sr * sp * cy),
            (sr * cy + cr * sp * sy, cr * cp, sr * sy - cr * sp * cy),
            (-cp * sy, sp, cp * cy),
        )
    )


@kernel
def angles_from_rotation(rotation: Floats) -> tuple[float, float, float]:
    """Yaw, pitch and roll in degrees."""
    yaw = math.atan2(-rotation[2, 0], rotation[2, 2])
    pitch = math.atan2(rotation[2, 1], math.hypot(rotation[2, 0], rotation[2, 2]))
    return math.degrees(yaw), math.degrees(pitch), roll_of(rotation)


@kernel
def roll_of(rotation: Floats) -> float:
    """The roll in degrees."""
    return math.degrees(math.atan2(-rotation[0, 1], rotation[1, 1]))


@kernel
def upright_axis(scale: float, rotation: Floats) -> tuple[float, float]:
    """The image's x and y of one millimetre to the right, on the face set upright."""
    cos, sin = direction(roll_of(rotation))
    return scale * cos, scale * sin


@kernel
def direction(degrees: float) -> tuple[float, float]:
    """An angle's cosine and sine."""
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


@kernel
def project(
    scale: float, rotation: Floats, translation: Floats, shape: Floats, points: Floats
) -> None:
    """Write the image of the first N points of a (P,3) shape into `points` (N,2) (PIFA, Eq. 3)."""
    for row in range(2):
        x, y, z = scale * rotation[row, 0], scale * rotation[row, 1], scale * rotation[row, 2]
        for i in range(len(points)):
            points[i, row] = x * shape[i, 0] + y * shape[i, 1] + z * shape[i, 2] + translation[row]
