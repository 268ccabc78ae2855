"""The mean head's skin, as points with normals in the built-in shape model's frame."""

from functools import cache
from pathlib import Path

import numpy as np

from pifa.arrays import Floats

PATH = Path(__file__).with_name("surface.npy")


@cache
def surface() -> tuple[Floats, Floats]:
    """(S,3) points in millimetres, and their (S,3) outward unit normals."""
    points, normals = np.load(PATH).astype(np.float64)
    return points, normals / np.linalg.norm(normals, axis=1, keepdims=True)


def nearest_normals(points: Floats) -> Floats:
    """(N,3): the skin's normal where it is nearest to each point."""
    skin, normals = surface()
    return np.asarray(normals[np.linalg.norm(points[:, None] - skin, axis=2).argmin(axis=1)])
