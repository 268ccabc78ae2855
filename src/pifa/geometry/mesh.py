"""A textured triangle mesh."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels


class Part(NamedTuple):
    """Triangles with one texture, or with a colour at each vertex."""

    triangles: Integers
    """(F,3) int32 indices of the mesh's vertices."""
    paint: Floats
    """(F,3,2) float32: each corner's x and y in the texture, 0 to 1. Or (F,3,3): its RGB."""
    texture: Pixels
    """(H,W,4) RGBA. Where it is clear, there is no surface. Colours leave it unused."""


@dataclass(frozen=True)
class Mesh:
    vertices: Floats
    """(V,3)"""
    parts: tuple[Part, ...]

    def __post_init__(self) -> None:
        # The renderer checks no bounds, so they are checked here.
        for part in self.parts:
            triangles = part.triangles
            fits = part.paint.shape in [(len(triangles), 3, width) for width in (2, 3)]
            if not (fits and part.texture.size and part.texture.shape[2:] == (4,)):
                raise ValueError("a part's colours do not suit its triangles")
            if not 0 <= triangles.min() <= triangles.max() < len(self.vertices):
                raise ValueError("a triangle names a vertex that is not there")

    @cached_property
    def normals(self) -> Floats:
        """(V,3) unit normals, which point out or in as the triangles are wound."""
        triangles = np.concatenate([part.triangles for part in self.parts])
        return vertex_normals(self.vertices, triangles)


def vertex_normals(vertices: Floats, triangles: Integers) -> Floats:
    """(V,3) unit normals, on the side from which the triangles are wound anticlockwise."""
    a, b, c = vertices[triangles.T]
    areas, corners = np.cross(b - a, c - a).repeat(3, axis=0), triangles.ravel()
    sums = np.column_stack([np.bincount(corners, axis, len(vertices)) for axis in areas.T])
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.asarray(sums / (lengths + np.finfo(float).tiny))  # an unused vertex gets zeros
