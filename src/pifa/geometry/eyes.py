"""Where the eyes are among the built-in points. The subject's right eye always comes first."""

from typing import Any, TypeVar

import numpy as np

from pifa.arrays import Integers
from pifa.compiled import shared
from pifa.geometry.scheme import BUILT_IN_COUNT, built_in_indices

Array = TypeVar("Array", bound=Any)  # NumPy's or PyTorch's

EYE_POINTS = np.array([built_in_indices(f"{side}_eye_*") for side in ("right", "left")])
"""(2,6): each eye's points among the built-in ones."""


def eye_means(values: Array, axis: int) -> Array:
    """The mean over each eye's points, along an axis of tracked points. That axis gets length 2."""
    means: Array = mean_over(values.swapaxes(0, axis), EYE_POINTS.T).swapaxes(0, axis)
    return means


@shared
def mean_over(tracked: Any, points: Integers) -> Any:
    """The mean of (T,...) values at some built-in points, such as a row of `EYE_POINTS`."""
    total = 0.0
    for i in range(len(points)):
        # The built-in points come last among the tracked ones, so they are counted from the end.
        total = total + tracked[points[i] - BUILT_IN_COUNT]
    return total / len(points)
