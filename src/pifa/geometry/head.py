"""A face that has been built, back in the form that geometry starts from."""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel, small_kernel
from pifa.geometry.scheme import JAW_POINTS


class Head(NamedTuple):
    """A point X of the head is at `scale * rotation @ X + origin` among a face's `points_3d`."""

    landmarks: Floats
    """(68,3) millimetres: `shape`, with all but the jaw moved to where `contour_points` has it.

    Those are the true edges of lids and lips. Models agree on them better than on `points`.
    """
    scale: float
    rotation: Floats
    origin: Floats

    @staticmethod
    def of(shape: Floats, points_3d: Floats, contour_points: Floats, rotation: Floats) -> "Head":
        """From those fields of a face in the built-in scheme."""
        landmarks, scale, origin = _without_pose(shape, points_3d, contour_points, rotation)
        return Head(landmarks, scale, rotation, origin)

    def posed(self, points: Floats) -> Floats:
        """(P,3) points of the head as pixels, with their depth."""
        return _posed(points, self.scale, self.rotation, self.origin)


@small_kernel
def _without_pose(
    shape: Floats, points_3d: Floats, contour_points: Floats, rotation: Floats
) -> tuple[Floats, float, Floats]:
    in_pixels = in_millimetres = 0.0
    for i in range(1, len(shape)):
        for axis in range(3):
            in_pixels += (points_3d[i, axis] - points_3d[0, axis]) ** 2
            in_millimetres += (shape[i, axis] - shape[0, axis]) ** 2
    scale = math.sqrt(in_pixels / in_millimetres)

    landmarks, origin = np.empty(shape.shape), np.zeros(3)
    for i in range(len(shape)):
        x = y = 0.0
        if i >= JAW_POINTS:
            x, y = contour_points[i, 0] - points_3d[i, 0], contour_points[i, 1] - points_3d[i, 1]
        for axis in range(3):
            move = (rotation[0, axis] * x + rotation[1, axis] * y) / scale
            landmarks[i, axis] = shape[i, axis] + move
            posed = scale * along(rotation[axis], shape[i])
            origin[axis] += (points_3d[i, axis] - posed) / len(shape)
    return landmarks, scale, origin


@small_kernel
def _posed(points: Floats, scale: float, rotation: Floats, origin: Floats) -> Floats:
    posed = np.empty(points.shape)
    for axis in range(3):
        x, y, z = scale * rotation[axis, 0], scale * rotation[axis, 1], scale * rotation[axis, 2]
        for i in range(len(points)):
            posed[i, axis] = x * points[i, 0] + y * points[i, 1] + z * points[i, 2] + origin[axis]
    return posed


@kernel
def along(axis: Floats, point: Floats) -> float:
    """The dot product of two (3,) vectors. NumPy's would bring BLAS into the kernel."""
    return float(axis[0] * point[0] + axis[1] * point[1] + axis[2] * point[2])
