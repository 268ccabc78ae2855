"""From a head's landmarks to the vertices of its mesh. All is in the head's millimetres."""

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.compiled import kernel, small_kernel
from pifa.face_mesh.parts import OPENINGS
from pifa.face_mesh.stored import stored_mesh

_FACING_PAIRS = np.concatenate([opening.pairs for opening in OPENINGS])


def skin_and_skull(landmarks: Floats) -> Floats:
    """(P,3) for (68,3) landmarks: the skin's 468 vertices, and then points round the skull."""
    points = _mapped(landmarks, *stored_mesh().map)
    _uncross(points, _FACING_PAIRS)
    return points


@small_kernel
def _mapped(
    landmarks: Floats,
    mean_landmarks: Floats,
    mean: Floats,
    skinning: Floats,
    to_coefficients: Floats,
    basis: Floats,
) -> Floats:
    """The sums are in single precision, as the map is, which makes them twice as fast."""
    # A shape in a user's own scheme has another origin.
    origin = np.zeros(3)
    for i in range(len(landmarks)):
        for axis in range(3):
            origin[axis] += (landmarks[i, axis] - mean_landmarks[i, axis]) / len(landmarks)

    coefficients, skinned = np.zeros(len(basis), np.float32), np.zeros((3, len(mean)), np.float32)
    for i in range(len(landmarks)):
        for axis in range(3):
            way = np.float32(landmarks[i, axis] - origin[axis] - mean_landmarks[i, axis])
            _add_multiple(coefficients, way, to_coefficients[i, axis])
            _add_multiple(skinned[axis], way, skinning[i])
    modes = np.zeros(mean.size, np.float32)
    for k in range(len(basis)):
        _add_multiple(modes, coefficients[k], basis[k].reshape(-1))

    points = np.empty(mean.shape)
    for i in range(len(points)):
        for axis in range(3):
            points[i, axis] = origin[axis] + mean[i, axis] + skinned[axis, i] + modes[3 * i + axis]
    return points


@kernel
def _add_multiple(sums: Floats, factor: np.float32, values: Floats) -> None:
    for i in range(len(sums)):
        sums[i] += factor * values[i]


@kernel
def _uncross(points: Floats, pairs: Integers) -> None:
    """Let each of (n,2) pairs of an upper and a lower vertex meet, where it would cross.

    A pair is also kept from lying further apart sideways or in depth than in height. Otherwise
    lips that are shut would cross in the image as soon as the head nods.
    """
    for i in range(len(pairs)):
        upper, lower = points[pairs[i, 0]], points[pairs[i, 1]]
        gap = max(lower[1] - upper[1], 0.0)
        for axis in range(3):
            middle, apart = (upper[axis] + lower[axis]) / 2, lower[axis] - upper[axis]
            apart = min(max(apart, -gap), gap)
            upper[axis], lower[axis] = middle - apart / 2, middle + apart / 2
