"""What the meshes of all faces share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pifa.arrays import Flags, Floats, Integers
from pifa.face_mesh import parts
from pifa.face_mesh.stored import stored_mesh
from pifa.named import Named


@dataclass(frozen=True, eq=False, repr=False)
class Topology:
    """How the 468 vertices of the skin, which come first in `Face.mesh`, are joined.

    Attributes:
        triangles: (852,3): MediaPipe's, with holes for the eyes and the mouth. Seen from outside,
            each is wound anticlockwise.
        uv: (468,2): each vertex's place in a texture, from 0 to 1, with (0, 0) at the top left.
        regions: The vertices of "face", "skin", "lips", "mouth", "eyes", "right_eye", "left_eye",
            "brows", "right_brow" and "left_brow".
    """

    triangles: Integers
    uv: Floats
    regions: Named[Integers]


def facing(mesh: Floats, triangles: Integers) -> Floats:
    """(F,): how squarely each triangle of a face's `mesh` faces the camera, from -1 to 1."""
    a, b, c = mesh[triangles.T]
    normals = np.cross(b - a, c - a)
    # Those between shut lips have no area.
    return np.asarray(-normals[:, 2] / (np.linalg.norm(normals, axis=1) + np.finfo(float).tiny))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.setflags(write=False)
    return view


_OPEN = stored_mesh().triangles
CLOSED_TRIANGLES = np.concatenate([_OPEN, *(s.triangles for s in parts.OPENINGS)], dtype=np.int32)
"""The mesh's triangles, and then those that close its holes."""


def _covers() -> Named[Flags]:
    def within(vertices: tuple[int, ...]) -> Flags:
        return np.asarray(np.isin(CLOSED_TRIANGLES, vertices).all(axis=1))

    right_eye, left_eye, mouth = (within(strip.upper + strip.lower) for strip in parts.OPENINGS)
    right_brow, left_brow, lips = map(within, (parts.RIGHT_BROW, parts.LEFT_BROW, parts.LIPS))
    eyes, brows = right_eye | left_eye, right_brow | left_brow
    return Named(
        face=np.ones(len(CLOSED_TRIANGLES), bool),
        skin=~(eyes | brows | lips),
        lips=lips & ~mouth,
        mouth=mouth,
        eyes=eyes,
        right_eye=right_eye,
        left_eye=left_eye,
        brows=brows,
        right_brow=right_brow,
        left_brow=left_brow,
    )


COVERS = _covers()
"""For each region, which of `CLOSED_TRIANGLES` it is made of."""

MESH = Topology(
    triangles=_read_only(_OPEN),
    uv=_read_only(stored_mesh().uv),
    regions=Named(
        {name: _read_only(np.unique(CLOSED_TRIANGLES[cover])) for name, cover in COVERS.items()}
    ),
)
