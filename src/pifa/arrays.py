"""Array types, and their check.

Docstrings give shapes: n faces, N landmarks, T tracked points, K shape modes.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

_LARGEST = 1e6  # no model needs more, and products of a few stay finite


def require(
    name: str,
    array: NDArray[Any],
    dtype: type,
    shape: tuple[int | None, ...],
    below: int | None = None,
    least: int = 0,
) -> None:
    """Raise a ValueError unless a kernel may take this array. With `below`, it holds indices."""
    fits = array.ndim == len(shape) and all(map(lambda a, b: b in (a, None), array.shape, shape))
    if not (fits and array.size and array.dtype == dtype and np.isfinite(array).all()):
        raise ValueError(f"{name} is not a finite {shape} array of {np.dtype(dtype)}")
    if array.dtype.kind == "f" and np.abs(array).max() > _LARGEST:
        raise ValueError(f"{name} holds a value that is out of range")
    if below is not None and not least <= array.min() <= array.max() < below:
        raise ValueError(f"{name} holds an index that is out of range")


def joined(*groups: Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
    """Each array of the first group, followed by the rows of its counterparts in the others."""
    return [np.concatenate(parts) for parts in zip(*groups, strict=True)]
