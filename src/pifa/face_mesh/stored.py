"""The arrays behind the mesh, which `recipes.mesh` makes. All models share them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers

PATH = Path(__file__).with_name("mesh.npz")


class MeshMap(NamedTuple):
    """A linear map from the 68 landmarks to P points of the head, in millimetres.

    The points are the skin's vertices, and then some round the skull. Each moves with the landmarks
    near it, which ties the mesh to them. K modes add what such skinning cannot, as the bulge of a
    smiling cheek, and leave the lids and the lips' edges where they are.
    """

    mean_landmarks: Floats
    """(68,3)"""
    mean: Floats
    """(P,3)"""
    skinning: Floats
    """(68,P): the share of each landmark's way from its mean that each point goes."""
    to_coefficients: Floats
    """(68,3,K): what that way adds to the coefficient of each mode."""
    basis: Floats
    """(K,P,3)"""


class StoredMesh(NamedTuple):
    map: MeshMap
    jaw_drop: Floats
    """(68,3): how the landmarks move as the gap between the lips grows by a millimetre."""
    triangles: Integers
    """(852,3): MediaPipe's tesselation (Apache-2.0)."""
    uv: Floats
    """(468,2)"""
    twins: Integers
    """(468,): each vertex's mirror image."""

    def save(self) -> None:
        halves = {name: array.astype(np.float16) for name, array in self.map._asdict().items()}
        # Half precision would move the means, and so the lids and lips, by hundredths of a mm.
        means = {name: np.float32(getattr(self.map, name)) for name in ("mean_landmarks", "mean")}
        np.savez_compressed(
            PATH,
            jaw_drop=self.jaw_drop.astype(np.float32),
            triangles=self.triangles.astype(np.int16),
            uv=self.uv.astype(np.float32),
            twins=self.twins.astype(np.int16),
            **halves | means,  # type: ignore[arg-type]
        )


@cache
def stored_mesh() -> StoredMesh:
    with np.load(PATH) as file:
        return StoredMesh(
            map=MeshMap(
                *(np.ascontiguousarray(file[name], np.float32) for name in MeshMap._fields)
            ),
            jaw_drop=file["jaw_drop"],
            triangles=file["triangles"].astype(np.int32),
            uv=file["uv"].astype(np.float64),
            twins=file["twins"].astype(np.int32),
        )
