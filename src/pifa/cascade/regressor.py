"""What the cascade and its regressors pass to each other, about n faces at once."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pifa.arrays import Floats, Rows
from pifa.compiled import small_kernel
from pifa.geometry.pose import project
from pifa.geometry.shape_model import ShapeModel, synthesize
from pifa.geometry.state import FaceState, nearest_rotations
from pifa.geometry.visibility import face_camera
from pifa.imaging.picture import Picture


@dataclass(eq=False, slots=True)
class Estimate:
    """A regressor's input: the state so far, and what follows from it. Indexing picks faces."""

    model: ShapeModel
    state: FaceState
    points: Floats
    """(n,T,2): the tracked points in the image, the paper's U (Eq. 7)."""
    facing: Floats
    """(n,T): how squarely each faces the camera, the paper's soft visibility v (Eq. 10)."""

    @classmethod
    def of(cls, model: ShapeModel, state: FaceState) -> "Estimate":
        return cls.nearest(model, state.axes, state.translation, state.coefficients)

    @classmethod
    def nearest(
        cls, model: ShapeModel, axes: Floats, translation: Floats, coefficients: Floats
    ) -> "Estimate":
        """Of the state whose true scale and rotation are nearest to (n,2,3) `axes`."""
        scale, rotation, points, facing = _settle(
            axes, translation, coefficients, model.mean, model.basis, model.normals
        )
        return cls(model, FaceState(scale, rotation, translation, coefficients), points, facing)

    def __getitem__(self, faces: Rows) -> "Estimate":
        return Estimate(self.model, self.state[faces], self.points[faces], self.facing[faces])


@dataclass(eq=False, slots=True)
class Prediction:
    """A regressor's answer: where it takes the faces to be. Indexing picks faces.

    The fields are its decoded outputs, as new and contiguous arrays that the cascade may change.
    """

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

    def __getitem__(self, faces: Rows) -> "Prediction":
        return Prediction(
            axes=self.axes[faces],
            translation=self.translation[faces],
            coefficients=self.coefficients[faces],
            scores=self.scores[faces],
            details={name: values[faces] for name, values in self.details.items()},
        )

    def estimate(self, model: ShapeModel) -> Estimate:
        """What the next regressor starts from."""
        return Estimate.nearest(model, self.axes, self.translation, self.coefficients)


class Regressor(Protocol):
    """One step of the cascade. It may move the pose, the shape or both."""

    @property
    def reach(self) -> float | None:
        """A face that it moves by more than this share of its side gets a second look."""

    def __call__(self, picture: Picture, estimate: Estimate) -> Prediction: ...


@small_kernel
def _settle(
    axes: Floats,
    translation: Floats,
    coefficients: Floats,
    mean: Floats,
    basis: Floats,
    normals: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    faces, tracked = len(axes), len(normals)
    scale, rotation = nearest_rotations(axes)
    points, facing = np.empty((faces, tracked, 2)), np.empty((faces, tracked))
    for face in range(faces):
        shape = synthesize(mean, basis, coefficients[face], tracked)
        project(scale[face], rotation[face], translation[face], shape, points[face])
        face_camera(rotation[face], normals, facing[face])
    return scale, rotation, points, facing
