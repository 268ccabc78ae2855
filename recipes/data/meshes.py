"""Small helpers for the meshes that a rendered head is made of."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.geometry.mesh import Part


class Piece(NamedTuple):
    """One thing to draw, such as the skin or the hair, in the head's millimetres."""

    vertices: Floats
    normals: Floats
    """They are zero where the light makes no difference."""
    part: Part


def coloured(triangles: Integers, colours: Floats) -> Part:
    """A part without a texture, with (F,3,3) colours at its triangles' corners."""
    return Part(triangles, colours, np.zeros((1, 1, 4), np.uint8))


def grid_triangles(rows: int, columns: int) -> Integers:
    """The triangles of a sheet whose vertices are listed row by row."""
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.concatenate([corners + (0, 1, columns), corners + (1, columns + 1, columns)])


def ramp(values: Floats, low: float, high: float) -> Floats:
    """0 up to `low`, 1 from `high`, and a straight line between them."""
    return np.clip((values - low) / (high - low), 0, 1)
