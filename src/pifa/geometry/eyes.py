"""Where the eyes are among the built-in points. The subject's right eye always comes first."""

from typing import TypeVar

import numpy as np

from pifa.geometry.scheme import BUILT_IN_COUNT, built_in_indices

Array = TypeVar("Array")  # NumPy's or PyTorch's

EYE_POINTS = np.array([built_in_indices(f"{side}_eye_*") for side in ("right", "left")])
"""(2,6): each eye's points among the built-in ones."""


def eye_means(values: Array, axis: int) -> Array:
    """The mean over each eye's points, along an axis of tracked points. That axis gets length 2."""
    # The built-in points come last among the tracked ones, so they are counted from the end.
    eyes = (slice(None),) * axis + (EYE_POINTS - BUILT_IN_COUNT,)
    return values[eyes].mean(axis + 1)  # type: ignore[index, no-any-return]
