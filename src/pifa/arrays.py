"""Array types, and the check that a model's arrays must pass.

Docstrings give shapes in these letters: n faces, N landmarks, T tracked points and K shape modes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Rows = int | slice | Integers | Flags
"""What picks some of n faces."""

_LARGEST = 1e6  # no model needs a larger value, and the product of a few such stays finite


def require(
    name: str,
    array: NDArray[Any],
    dtype: type,
    shape: tuple[int | None, ...],
    below: int | None = None,
    least: int = 0,
) -> None:
    """Raise a ValueError unless a kernel may take this array.

    A None in `shape` stands for any length. With `below`, the array holds indices, which must be
    under that and at least `least`.
    """
    has_shape = array.ndim == len(shape) and all(
        wanted in (length, None) for length, wanted in zip(array.shape, shape, strict=True)
    )
    if not (has_shape and array.size and array.dtype == dtype and np.isfinite(array).all()):
        raise ValueError(f"{name} is not a finite {shape} array of {np.dtype(dtype)}")
    if array.dtype.kind == "f" and np.abs(array).max() > _LARGEST:
        raise ValueError(f"{name} holds a value that is out of range")
    if below is not None and not least <= array.min() <= array.max() < below:
        raise ValueError(f"{name} holds an index that is out of range")
