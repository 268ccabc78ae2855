"""Rounded rectangles, through which a patch is blended into a crop."""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Pixels
from pifa.compiled import kernel


class Blob(NamedTuple):
    """A rounded rectangle in a square whose coordinates run from -0.5 to 0.5."""

    x: float
    y: float
    half_width: float
    half_height: float
    angle: float = 0.0
    """Radians, clockwise."""

    def grown(self, margin: float) -> "Blob":
        return self._replace(
            half_width=self.half_width + margin, half_height=self.half_height + margin
        )

    def holds(self, points: Floats) -> Flags:
        """Which of (N,2) points lie inside."""
        return _inside(points, np.array(self, np.float64))

    def paste(
        self, crop: Pixels, patch: Pixels, feather: float, left: int = 0, top: int = 0
    ) -> None:
        """Blend the blob's part of a square patch into the crop, where the patch has this corner.

        The patch fades out over the outer `feather` of the blob's radius.
        """
        _paste(crop, patch, left, top, np.array(self, np.float64), feather)


@kernel
def _radius_to_the_fourth(
    x: float, y: float, cos: float, sin: float, half_width: float, half_height: float
) -> float:
    """The radius is 1 on the blob's edge. `x` and `y` count from its centre."""
    along, across = (cos * x + sin * y) / half_width, (cos * y - sin * x) / half_height
    return (along * along) ** 2 + (across * across) ** 2


@kernel
def _inside(points: Floats, blob: Floats) -> Flags:
    centre_x, centre_y, half_width, half_height, angle = blob
    cos, sin = math.cos(angle), math.sin(angle)
    inside = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        x, y = points[i, 0] - centre_x, points[i, 1] - centre_y
        inside[i] = _radius_to_the_fourth(x, y, cos, sin, half_width, half_height) < 1
    return inside


@kernel
def _paste(crop: Pixels, patch: Pixels, left: int, top: int, blob: Floats, feather: float) -> None:
    centre_x, centre_y, half_width, half_height, angle = blob
    size, cos, sin = len(patch), math.cos(angle), math.sin(angle)
    for row in range(max(-top, 0), min(size, crop.shape[0] - top)):
        for column in range(max(-left, 0), min(size, crop.shape[1] - left)):
            x, y = (column + 0.5) / size - 0.5 - centre_x, (row + 0.5) / size - 0.5 - centre_y
            fourth_power = _radius_to_the_fourth(x, y, cos, sin, half_width, half_height)
            if fourth_power < 1:
                share = min((1 - math.sqrt(math.sqrt(fourth_power))) / feather, 1.0)
                for c in range(3):
                    under = (1 - share) * crop[top + row, left + column, c]
                    crop[top + row, left + column, c] = under + share * patch[row, column, c] + 0.5
