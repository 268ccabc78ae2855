"""Holds one size for a tracked head, so that its distance changes only when it moves.

One picture cannot tell a larger face from a nearer one. A network that sees a mouth open may put
part of that down to the scale, and shrink the rest of the shape to match.
"""

import math

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel
from pifa.face import Face
from pifa.geometry.head import along
from pifa.geometry.scheme import STEADY_POINTS, built_in_indices

_UPPER_LIP, _LOWER_LIP = built_in_indices("upper_lip_inner lower_lip_inner")
_PARTED = 5.0  # mm between the lips, at which a frame counts half as much towards the mean


class HeadSize:
    """The mean shape, over all of a track's frames, of the points that expressions do not move."""

    def __init__(self) -> None:
        self._sum, self._weight = np.zeros((len(STEADY_POINTS), 3)), 0.0

    def hold(self, face: Face) -> None:
        """Take in the track's next face, and scale its `shape` to the size of the mean."""
        built_in = face.built_in or face
        self._weight, factor = _take_in(built_in.shape, face.pose.rotation, self._sum, self._weight)
        if face.built_in:
            face.shape *= factor


@kernel
def _take_in(shape: Floats, rotation: Floats, sums: Floats, total: float) -> tuple[float, float]:
    """Add the shape to the sums and scale it, in place. Returns their new weight, and the factor.

    Sizes are compared as the camera sees them, since depth is only a guess.
    """
    weight = 1 / (1 + (max(shape[_LOWER_LIP, 1] - shape[_UPPER_LIP, 1], 0.0) / _PARTED) ** 4)
    centred = np.empty(sums.shape)
    for axis in range(3):
        centre = 0.0
        for point in STEADY_POINTS:
            centre += shape[point, axis] / len(sums)
        for i in range(len(sums)):
            centred[i, axis] = shape[STEADY_POINTS[i], axis] - centre
            sums[i, axis] += weight * centred[i, axis]
    usual = present = 0.0
    for i in range(len(sums)):
        for axis in range(2):
            usual += along(rotation[axis], sums[i]) ** 2
            present += along(rotation[axis], centred[i]) ** 2
    factor = math.sqrt(usual / present) / (total + weight)
    for i in range(len(shape)):
        for axis in range(3):
            shape[i, axis] *= factor
    return total + weight, factor
