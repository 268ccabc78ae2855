"""A head's place before a pinhole camera, from points that were found under weak perspective.

The fit is made in a camera that is turned to look straight at the head. There the found pose is a
good start, and the stretch at the edge of a wide lens is undone.
"""

import math

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel, small_kernel
from pifa.geometry.head import along
from pifa.geometry.least_squares import add_point, solve
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import JAW_POINTS, built_in_indices

_UPPER_LIP, _LOWER_LIP = built_in_indices("upper_lip_inner lower_lip_inner")
_HEAD_DEPTH = 75.0  # mm from the face's middle back to the ears
_FULL_DISTORTION = 0.25  # as at 30 cm, or 37 degrees off the axis
_HIDDEN_WEIGHT = 0.3  # of a hidden point's miss, beside a visible one's
_JAW_WEIGHT = 0.6  # the jaw is found less exactly, and differs more between people
_NEAREST = 80.0  # mm. A wrong camera could otherwise put itself inside the head
_STEPS = 3  # of Gauss-Newton
_UNKNOWNS = 6  # a turn about each axis, and a shift along it


@kernel
def towards(point: Floats) -> Floats:
    """The (3,3) least rotation from the camera's axis to the line of sight to a point."""
    length = math.sqrt(along(point, point))
    x, y, z = point[0] / length, point[1] / length, point[2] / length
    return np.array(
        (
            (1 - x * x / (1 + z), -x * y / (1 + z), x),
            (-x * y / (1 + z), 1 - y * y / (1 + z), y),
            (-x, -y, z),
        )
    )


@small_kernel
def fit_transform(
    points: Floats,
    shape: Floats,
    visibility: Floats,
    scale: float,
    rotation: Floats,
    camera: tuple[float, float, float, float],
    mean: Floats,
    jaw_drop: Floats,
) -> Floats:
    """(4,4) from a face's (68,3) `shape` to the millimetres of a camera's fx, fy, cx and cy."""
    fx, fy, cx, cy = camera
    rays, middle = np.ones((len(points), 3)), np.zeros(3)
    for i in range(len(points)):
        rays[i, 0], rays[i, 1] = (points[i, 0] - cx) / fx, (points[i, 1] - cy) / fy
        for axis in range(3):
            middle[axis] += rays[i, axis] / len(points)
    to_sight = towards(middle)
    turned_rays = _product(rays, to_sight)

    # Off the axis, a head is stretched by this along the radius, and by its root across it.
    stretch = along(middle, middle)
    distance = max(math.sqrt(fx * fy) * stretch**0.75 / scale, _NEAREST)
    distortion = math.sqrt(stretch) - 1 + _HEAD_DEPTH / distance
    head = _undistorted(shape, mean, jaw_drop, min(distortion / _FULL_DISTORTION, 1.0))

    shift = np.array([0.0, 0.0, distance])
    for _ in range(_STEPS):
        step = _step(head, turned_rays, visibility, rotation, shift)
        pitch, yaw, roll = math.degrees(step[0]), math.degrees(step[1]), math.degrees(step[2])
        rotation = _product(rotation_from_angles(yaw, pitch, roll), rotation)
        for axis in range(3):
            shift[axis] += step[3 + axis]
        shift[2] = max(shift[2], _NEAREST)

    transform, rotation = np.zeros((4, 4)), _product(to_sight, rotation)
    for row in range(3):
        for column in range(3):
            transform[row, column] = rotation[row, column]
        transform[row, 3] = along(to_sight[row], shift)
    transform[3, 3] = 1
    return transform


@kernel
def _undistorted(shape: Floats, mean: Floats, jaw_drop: Floats, share: float) -> Floats:
    """The shape, moved by a share of the way to the mean head with a mouth that is as open.

    Under weak perspective, a distorted picture passes for an odd shape: a selfie gives a large nose
    and a narrow jaw. The stronger the distortion, the less of that shape is the person's own.
    """
    gap = shape[_LOWER_LIP, 1] - shape[_UPPER_LIP, 1] - mean[_LOWER_LIP, 1] + mean[_UPPER_LIP, 1]
    head = np.empty(shape.shape)
    for axis in range(3):
        origin = 0.0  # a shape in a user's own scheme has another
        for i in range(len(shape)):
            origin += (shape[i, axis] - mean[i, axis]) / len(shape)
        for i in range(len(shape)):
            usual = origin + mean[i, axis] + gap * jaw_drop[i, axis]
            head[i, axis] = shape[i, axis] + share * (usual - shape[i, axis])
    return head


@kernel
def _step(
    head: Floats, rays: Floats, visibility: Floats, rotation: Floats, shift: Floats
) -> Floats:
    """(6,): the radians and the millimetres that bring the head's points nearer to their rays."""
    system, rows = np.zeros((_UNKNOWNS, _UNKNOWNS + 1)), np.zeros((2, _UNKNOWNS + 1))
    for i in range(len(head)):
        x, y, z = (
            along(rotation[0], head[i]),
            along(rotation[1], head[i]),
            along(rotation[2], head[i]),
        )
        depth = max(z + shift[2], 1.0)
        u, v = (x + shift[0]) / depth, (y + shift[1]) / depth
        # How u and v change with each unknown, and how far they are off, all times the depth.
        of_u = -u * y, z + u * x, -y, 1.0, 0.0, -u, depth * (rays[i, 0] / rays[i, 2] - u)
        of_v = -z - v * y, v * x, x, 0.0, 1.0, -v, depth * (rays[i, 1] / rays[i, 2] - v)
        for k in range(_UNKNOWNS + 1):
            rows[0, k], rows[1, k] = of_u[k], of_v[k]
        weight = _HIDDEN_WEIGHT + (1 - _HIDDEN_WEIGHT) * visibility[i]
        weight *= _JAW_WEIGHT if i < JAW_POINTS else 1.0
        add_point(system, rows, (weight / depth) ** 2)
    return solve(system)


@kernel
def _product(rows: Floats, matrix: Floats) -> Floats:
    """(n,3) times (3,3)."""
    product = np.zeros(rows.shape)
    for i in range(len(rows)):
        for k in range(3):
            for column in range(3):
                product[i, column] += rows[i, k] * matrix[k, column]
    return product
