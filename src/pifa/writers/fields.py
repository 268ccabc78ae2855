"""The fields of a face that JSON lines, CSV and Parquet hold. Writing and reading go by these."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pifa.errors import ModelError
from pifa.face import Face
from pifa.face_mesh.parts import VERTICES

# Decimals: as many as mean something.
PIXEL_DECIMALS, ANGLE_DECIMALS, SCORE_DECIMALS, RATIO_DECIMALS = 2, 3, 4, 3
UNIT_DECIMALS = 7  # of a rotation matrix


class PointField(NamedTuple):
    """An array of a `Face` that has a row for each point."""

    name: str
    """A field of `Face`, or one of its `extra_outputs`. JSON lines and Parquet use this name."""
    prefixes: tuple[str, ...]
    """CSV's name for each of a point's values. The point's number follows: x_0, x_1 and so on."""
    decimals: int
    dtype: type = float
    length: int | None = None
    """How many points it has, if they are not the landmarks."""

    @property
    def is_extra(self) -> bool:
        return self.name not in Face.__annotations__ and not hasattr(Face, self.name)

    def is_in(self, face: Face) -> bool:
        """Whether the face's model gives it."""
        return self.name in face.extra_outputs or not self.is_extra

    def values(self, face: Face) -> NDArray[Any]:
        """They are NaN, and so are written as missing, if the face's model has no such output."""
        if not self.is_extra:
            with suppress(ModelError):  # a face that was read from a file may have no mesh
                return np.asarray(getattr(face, self.name))
        shape = self.shape(len(face.points))
        # Reshaping refuses another count of values, which would shift a table's later columns.
        return face.extra_outputs.get(self.name, np.full(shape, np.nan)).reshape(shape)

    def rounded(self, face: Face) -> NDArray[Any]:
        values = self.values(face)
        return values if self.dtype is bool else values.round(self.decimals)

    def shape(self, points: int) -> tuple[int, ...]:
        points = self.length or points
        return (points, len(self.prefixes)) if len(self.prefixes) > 1 else (points,)

    def columns(self, points: int) -> list[str]:
        return [
            f"{prefix}_{point}"
            for prefix in self.prefixes
            for point in range(self.length or points)
        ]


POINT_FIELDS = (
    PointField("points", ("x", "y"), PIXEL_DECIMALS),
    PointField("points_3d", ("x", "y", "z"), PIXEL_DECIMALS),
    PointField("contour_points", ("contour_x", "contour_y"), PIXEL_DECIMALS),
    PointField("shape", ("shape_x", "shape_y", "shape_z"), PIXEL_DECIMALS),
    PointField("visibility", ("visibility",), RATIO_DECIMALS),
    PointField("self_occluded", ("self_occluded",), 0, dtype=bool),
)
MESH_FIELDS = (
    PointField("mesh", ("mesh_x", "mesh_y", "mesh_z"), PIXEL_DECIMALS, length=VERTICES),
    PointField("mesh_visibility", ("mesh_visibility",), RATIO_DECIMALS, length=VERTICES),
)
"""They are written on request, and never read: they follow from the others."""


class Openings(NamedTuple):
    """How far the eyes and the mouth are open. The names are those of the tables' columns."""

    eye_opening_right: float | None = None
    eye_opening_left: float | None = None
    mouth_opening: float | None = None

    @classmethod
    def of(cls, face: Face) -> "Openings":
        """None where the face lacks the points, as one that was read back from a file may."""
        try:
            ratios = *face.eye_opening, face.mouth_opening
        except ModelError:
            return cls()
        return cls(*(None if math.isnan(r) else round(r, RATIO_DECIMALS) for r in ratios))

    def as_json(self) -> dict[str, Any]:
        eyes = [self.eye_opening_right, self.eye_opening_left]
        return {"eye_opening": eyes, "mouth_opening": self.mouth_opening}
