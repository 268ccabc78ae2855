"""Texture coordinates for the mesh."""

import numpy as np

from pifa.arrays import Floats, Integers

_ROUNDS, _RELIEF = 4, 0.3
_MARGIN = 0.02  # of the texture's side


def texture_coordinates(mesh: Floats, triangles: Integers, twins: Integers) -> Floats:
    """(V,2) for a mesh without holes, by Floater's (2003) mean value coordinates.

    The outline is laid on a circle. Every other vertex is then a weighted mean of its neighbours,
    so no triangle is turned over, not even in the nostrils.
    """
    weights = np.zeros((len(mesh), len(mesh)))
    for turn in range(3):
        corner, ahead, behind = np.roll(triangles, turn, axis=1).T
        edges = mesh[[ahead, behind]] - mesh[corner]
        lengths = np.linalg.norm(edges, axis=2)
        angles = np.arccos((edges[0] * edges[1]).sum(axis=1) / lengths.prod(axis=0))
        np.add.at(weights, (corner, [ahead, behind]), np.tan(angles / 2) / lengths)

    # Only on the outline does a vertex have more neighbours than triangles.
    outline = (weights > 0).sum(axis=1) > np.bincount(triangles.ravel())
    bearings = mesh[outline, :2] - mesh[outline, :2].mean(axis=0)
    known = np.zeros((len(mesh), 2))
    known[outline] = bearings / np.linalg.norm(bearings, axis=1, keepdims=True)
    for _ in range(_ROUNDS):
        system = np.diag(weights.sum(axis=1)) - weights
        system[outline] = np.eye(len(mesh))[outline]
        flat = np.linalg.solve(system, known)
        # Vertices that are crowded, as on the nose, pull less in the next round, and so spread out.
        crowding = _areas(mesh, triangles) / _areas(np.pad(flat, [(0, 0), (0, 1)]), triangles)
        weights /= crowding**_RELIEF
    # The triangles are not quite symmetric, and a texture must be, to be mirrored.
    return 0.5 + (0.5 - _MARGIN) * (flat + flat[twins] * (-1, 1)) / 2


def _areas(vertices: Floats, triangles: Integers) -> Floats:
    """(V,): in proportion to the area round each vertex."""
    a, b, c = vertices[triangles.T]
    return np.bincount(triangles.ravel(), np.linalg.norm(np.cross(b - a, c - a), axis=1).repeat(3))
