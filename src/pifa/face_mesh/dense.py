"""The geometry that follows from a face's landmarks. `Face` has a property for each part of it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats
from pifa.camera import Camera
from pifa.face_mesh.parts import SKIN_VERTICES, VERTICES
from pifa.face_mesh.stored import stored_mesh
from pifa.face_mesh.vertices import skin_and_skull
from pifa.geometry.gaze import EYEBALL, iris_vertices, turn_of_eyes
from pifa.geometry.head import Head
from pifa.geometry.perspective import fit_transform
from pifa.geometry.windows import extent


class SparseFace(NamedTuple):
    """Those fields of a `Face` in the built-in 68 points."""

    points_3d: Floats
    contour_points: Floats
    shape: Floats
    visibility: Floats
    self_occluded: Flags
    rotation: Floats
    irises: Floats | None


class DenseFace:
    def __init__(self, sparse: SparseFace) -> None:
        self.sparse = sparse
        self.head = Head.of(sparse.shape, sparse.points_3d, sparse.contour_points, sparse.rotation)

    def vertices(self) -> Floats:
        """(478,3) in the head."""
        vertices, irises = self._skin_and_skull[:VERTICES].copy(), self.sparse.irises
        vertices[SKIN_VERTICES:] = (
            np.nan
            if irises is None
            else iris_vertices(irises, self._turn_of_eyes, EYEBALL, *self.head)
        )
        return vertices

    def gaze(self) -> Floats:
        """(3,), in the axes of the line of sight."""
        return self.head.rotation @ self._turn_of_eyes

    def box(self) -> Floats:
        return np.array(extent(self.head.posed(self._skin_and_skull), 1.0, 0.0))

    def transform(self, camera: Camera) -> Floats:
        sparse, stored = self.sparse, stored_mesh()
        return fit_transform(
            sparse.points_3d,
            sparse.shape,
            sparse.visibility,
            self.head.scale,
            self.head.rotation,
            (camera.fx, camera.fy, camera.cx, camera.cy),
            stored.map.mean_landmarks,
            stored.jaw_drop,
        )

    @cached_property
    def _skin_and_skull(self) -> Floats:
        return skin_and_skull(self.head.landmarks)

    @cached_property
    def _turn_of_eyes(self) -> Floats:
        assert self.sparse.irises is not None
        return turn_of_eyes(self.sparse.irises, self.sparse.visibility, EYEBALL, *self.head)
