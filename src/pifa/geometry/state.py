"""A face's pose and shape: the one state that every method, the tracker and the trainers share.

A point X of the head, in millimetres, is seen at the pixel `scale * rotation[:2] @ X + translation`
(PIFA, Eq. 3). The paper's 2x4 matrix M is `axes` with `translation` beside it, and its p is
`coefficients`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pifa.arrays import Flags, Floats, Rows
from pifa.compiled import kernel
from pifa.geometry.contour import contours
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import window_axes

_SMALLEST_AREA = 1e-30  # keeps axes that are zero or parallel from dividing by zero
# Mirroring negates x both in the image and in the head. These are the signs that R then takes.
_MIRRORED_ROTATION = np.array([[1, -1, -1], [-1, 1, 1], [-1, 1, 1]])


@dataclass(eq=False)
class Projection:
    """The weak-perspective poses of n faces.

    Indexing picks faces, as it picks an array's rows. `projection[i]` is one face, whose fields
    lack the first axis. A face whose pose is not known is all NaN.
    """

    scale: Floats
    """(n,) pixels for each millimetre."""
    rotation: Floats
    """(n,3,3), from the head's axes to the camera's."""
    translation: Floats
    """(n,2): the pixel at which the head's origin is seen."""

    @staticmethod
    def from_axes(axes: Floats, translation: Floats) -> "Projection":
        """The true projections that are nearest to any (n,2,3) `axes`, such as a regressor's."""
        scale, rotation = nearest_rotations(np.ascontiguousarray(axes, np.float64))
        return Projection(scale, rotation, translation)

    def with_shape(self, coefficients: Floats) -> "FaceState":
        return FaceState(self.scale, self.rotation, self.translation, coefficients)

    @property
    def axes(self) -> Floats:
        """(n,2,3): the pixels that a millimetre along each of the head's axes covers.

        Unlike rotations, these can be added and averaged. `from_axes` is the way back.
        """
        return np.asarray(self.scale)[..., None, None] * self.rotation[..., :2, :]

    @property
    def line_of_sight(self) -> Floats:
        """(n,3): the direction in which the camera looks, in the head's axes."""
        return self.rotation[..., 2, :]

    @property
    def yaw(self) -> Floats:
        """(n,) degrees."""
        sight = self.line_of_sight
        return np.asarray(np.degrees(np.arctan2(-sight[..., 0], sight[..., 2])))

    @property
    def roll(self) -> Floats:
        """(n,) degrees."""
        rotation = self.rotation
        return np.asarray(np.degrees(np.arctan2(-rotation[..., 0, 1], rotation[..., 1, 1])))

    @property
    def known(self) -> Flags:
        """(n,): which faces have a pose."""
        return np.isfinite(self.scale)

    def project(self, shapes: Floats) -> Floats:
        """(n,P,2) pixels for (n,P,3) points of the heads, or for (P,3) that all share."""
        return shapes @ self.axes.mT + self.translation[..., None, :]

    def facing(self, normals: Floats) -> Floats:
        """(n,P): how squarely each of (P,3) normals faces the camera, from -1 to 1."""
        return -self.line_of_sight @ normals.T

    def upright_windows(self) -> Floats:
        """(n,4) windows that are a millimetre wide, at each head's origin and at its roll."""
        roll = np.radians(self.roll)
        edges = self.scale * np.cos(roll), self.scale * np.sin(roll)
        return np.column_stack([self.translation, *edges])

    def shifted(self, offset: Any) -> Self:
        """Moved in the image by an (x, y), or by (n,2) of them."""
        return replace(self, translation=self.translation + offset)

    def zoomed(self, factor: Any) -> Self:
        """In an image that is enlarged about its origin by a factor, or by (n,) of them."""
        translation = self.translation * np.asarray(factor)[..., None]
        return replace(self, scale=self.scale * factor, translation=translation)

    def rolled(self, degrees: Any) -> Self:
        """In an image that is turned clockwise about its origin by an angle, or by (n,) of them."""
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turn = np.zeros((*np.shape(degrees), 3, 3))
        turn[..., 0, 0], turn[..., 0, 1] = cos, -sin
        turn[..., 1, 0], turn[..., 1, 1] = sin, cos
        turn[..., 2, 2] = 1
        translation = (turn[..., :2, :2] @ self.translation[..., None])[..., 0]
        return replace(self, rotation=turn @ self.rotation, translation=translation)

    def into_windows(self, windows: Floats) -> "Projection":
        """In the coordinates of (n,4) windows, in place of the image's."""
        to_windows, centres = window_axes(windows), windows[:, :2]
        translation = (to_windows @ (self.translation - centres)[..., None])[..., 0]
        return Projection.from_axes(to_windows @ self.axes, translation)

    def mirrored(self, widths: Floats) -> "Projection":
        """Of the mirrored heads, in mirrored images of these (n,) widths."""
        translation = self.translation.copy()
        translation[:, 0] = widths - 1 - translation[:, 0]
        return Projection(self.scale.copy(), self.rotation * _MIRRORED_ROTATION, translation)

    def __len__(self) -> int:
        return len(self.scale)

    def __getitem__(self, faces: Rows) -> Self:
        return type(self)(**{name: field[faces] for name, field in vars(self).items()})

    def __setitem__(self, faces: Rows, other: Self) -> None:
        for name, field in vars(self).items():
            field[faces] = getattr(other, name)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The faces of all the parts, in order."""
        names = cls.__dataclass_fields__
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in names})

    @classmethod
    def stack(cls, faces: Sequence[Self]) -> Self:
        """Single faces as one batch."""
        names = cls.__dataclass_fields__
        return cls(**{name: np.array([vars(face)[name] for face in faces]) for name in names})


@dataclass(eq=False)
class FaceState(Projection):
    """The pose and the shape of n faces: `scale`, `rotation`, `translation` and `coefficients`."""

    coefficients: Floats
    """(n,K): how much of each of the shape model's modes a face has (PIFA, Eq. 4)."""

    @classmethod
    def unknown(cls, faces: int, modes: int) -> "FaceState":
        """All NaN, to be filled in."""
        return cls(
            scale=np.full(faces, np.nan),
            rotation=np.full((faces, 3, 3), np.nan),
            translation=np.full((faces, 2), np.nan),
            coefficients=np.full((faces, modes), np.nan),
        )

    def __getitem__(self, faces: Rows) -> "FaceState":
        # This is spelled out for speed: the tracker picks each face in each frame.
        return FaceState(
            self.scale[faces],
            self.rotation[faces],
            self.translation[faces],
            self.coefficients[faces],
        )

    @property
    def projection(self) -> Projection:
        """The pose alone."""
        return Projection(self.scale, self.rotation, self.translation)

    def points(self, model: ShapeModel) -> Floats:
        """(n,T,2): the tracked points in the image."""
        return self.project(model.shapes(self.coefficients))

    def contour_points(self, model: ShapeModel) -> Floats:
        """(n,N,2): the landmarks in the image, with the jaw on the visible outline."""
        return contours(
            self.scale,
            self.rotation,
            self.translation,
            self.coefficients,
            model.mean,
            model.basis,
            model.paths,
            model.contour_offsets,
        )


@kernel
def nearest_rotations(axes: Floats) -> tuple[Floats, Floats]:
    """The (n,) scales and (n,3,3) rotations whose product is nearest to any (n,2,3) axes.

    This is the polar decomposition (A A')^(-1/2) A, which has a closed form for two rows. It is
    the one place where a rotation is recovered. Training has a twin of it with gradients.
    """
    scales, rotations = np.empty(len(axes)), np.empty((len(axes), 3, 3))
    for face in range(len(axes)):
        rotation = rotations[face]
        xx = yy = xy = 0.0
        for axis in range(3):
            x, y = axes[face, 0, axis], axes[face, 1, axis]
            xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
        area = math.sqrt(max(xx * yy - xy * xy, _SMALLEST_AREA))
        twice_scale = math.sqrt(xx + yy + 2 * area)
        scales[face] = twice_scale / 2
        for axis in range(3):
            x, y = axes[face, 0, axis], axes[face, 1, axis]
            rotation[0, axis] = ((yy + area) * x - xy * y) / (area * twice_scale)
            rotation[1, axis] = ((xx + area) * y - xy * x) / (area * twice_scale)
        # The third row is the cross product of the first two.
        for axis in range(3):
            a, b = (axis + 1) % 3, (axis + 2) % 3
            rotation[2, axis] = rotation[0, a] * rotation[1, b] - rotation[0, b] * rotation[1, a]
    return scales, rotations
