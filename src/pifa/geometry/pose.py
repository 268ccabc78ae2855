"""Weak-perspective pose (PIFA, Eq. 3).

A projection is the 2x4 matrix [s R[:2] | t]: it takes a point of the head, in millimetres, to
pixels. Axes are x right, y down, z away from the camera, and R = Rz(roll) Rx(pitch) Ry(yaw).
"""

import math

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel

_TINY = 1e-30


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
def roll_of(projection: Floats) -> float:
    """The roll of a projection or a rotation, in degrees."""
    return math.degrees(math.atan2(-projection[0, 1], projection[1, 1]))


@kernel
def upright_axis(projection: Floats) -> tuple[float, float]:
    """The image's x and y of one millimetre to the right, on the face set upright."""
    scale = math.sqrt(projection[0, 0] ** 2 + projection[0, 1] ** 2 + projection[0, 2] ** 2)
    cos, sin = direction(roll_of(projection))
    return scale * cos, scale * sin


@kernel
def direction(degrees: float) -> tuple[float, float]:
    """An angle's cosine and sine."""
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


@kernel
def decompose(projection: Floats, rotation: Floats) -> float:
    """Write the rotation nearest to any 2x4 matrix into `rotation`, and return the scale."""
    xx = yy = xy = 0.0
    for axis in range(3):
        xx += projection[0, axis] ** 2
        yy += projection[1, axis] ** 2
        xy += projection[0, axis] * projection[1, axis]
    # The polar decomposition (A A')^(-1/2) A, which has a closed form for two rows.
    area = math.sqrt(max(xx * yy - xy * xy, _TINY))
    twice_scale = math.sqrt(xx + yy + 2 * area)
    for axis in range(3):
        x, y = projection[0, axis], projection[1, axis]
        rotation[0, axis] = ((yy + area) * x - xy * y) / (area * twice_scale)
        rotation[1, axis] = ((xx + area) * y - xy * x) / (area * twice_scale)
    for axis in range(3):
        a, b = (axis + 1) % 3, (axis + 2) % 3
        rotation[2, axis] = rotation[0, a] * rotation[1, b] - rotation[0, b] * rotation[1, a]
    return twice_scale / 2


@kernel
def compose(scale: float, rotation: Floats, projection: Floats) -> None:
    """Set a projection's scale and rotation. Its translation stays."""
    for row in range(2):
        for axis in range(3):
            projection[row, axis] = scale * rotation[row, axis]


@kernel
def project(projection: Floats, shape: Floats, points: Floats) -> None:
    """Write the image of a (N,3) shape into `points` (N,2)."""
    for i in range(len(points)):
        for row in range(2):
            points[i, row] = (
                projection[row, 0] * shape[i, 0]
                + projection[row, 1] * shape[i, 1]
                + projection[row, 2] * shape[i, 2]
                + projection[row, 3]
            )
