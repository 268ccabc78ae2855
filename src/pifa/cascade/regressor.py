"""What the cascade and its regressors pass to each other, about n faces at once."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pifa.arrays import Floats, Rows
from pifa.compiled import kernel
from pifa.geometry.pose import project
from pifa.geometry.shape_model import ShapeModel, synthesize
from pifa.geometry.state import FaceState, nearest_rotations
from pifa.geometry.visibility import face_camera
from pifa.imaging.picture import Picture


@dataclass(eq=False, slots=True)
class Estimate:
    """A regressor's input: the state so far, and what follows from it. Indexing picks faces."""

    state: FaceState
    points: Floats
    """(n,T,2): the tracked points in the image, the paper's U (Eq. 7)."""
    facing: Floats
    """(n,T): how squarely each faces the camera, the paper's soft visibility v (Eq. 10)."""

    @classmethod
    def of(cls, model: ShapeModel, state: FaceState) -> "Estimate":
        points, facing = _points_and_facing(
            state.scale,
            state.rotation,
            state.translation,
            state.coefficients,
            model.mean,
            model.basis,
            model.normals,
        )
        return cls(state, points, facing)

    def __getitem__(self, faces: Rows) -> "Estimate":
        return Estimate(self.state[faces], self.points[faces], self.facing[faces])


@dataclass(eq=False, slots=True)
class Prediction:
    """A regressor's answer: where it takes the faces to be. The fields are decoded outputs."""

    axes: Floats
    """(n,2,3). A regressor knows no constraints, so these are only near a rotation and a scale."""
    translation: Floats
    """(n,2)"""
    coefficients: Floats
    """(n,K)"""
    scores: Floats
    """(n,), as in `Alignment`."""
    details: dict[str, Floats]
    """As in `Alignment`."""

    def state(self) -> FaceState:
        """The state whose true rotation and scale are nearest."""
        scale, rotation = nearest_rotations(self.axes)
        return FaceState(scale, rotation, self.translation, self.coefficients)


class Regressor(Protocol):
    """One step of the cascade. It may move the pose, the shape or both."""

    @property
    def reach(self) -> float | None:
        """A face that it moves by more than this share of its side gets a second look."""

    def __call__(self, picture: Picture, estimate: Estimate) -> Prediction: ...


@kernel
def _points_and_facing(
    scale: Floats,
    rotation: Floats,
    translation: Floats,
    coefficients: Floats,
    mean: Floats,
    basis: Floats,
    normals: Floats,
) -> tuple[Floats, Floats]:
    faces, tracked = len(scale), len(normals)
    points, facing = np.empty((faces, tracked, 2)), np.empty((faces, tracked))
    for face in range(faces):
        shape = synthesize(mean, basis, coefficients[face], tracked)
        project(scale[face], rotation[face], translation[face], shape, points[face])
        face_camera(rotation[face], normals, facing[face])
    return points, facing
