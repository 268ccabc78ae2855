"""OpenFace's CSV columns for landmarks and pose, and then our own."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.face import Face
from pifa.writers.fields import PIXEL_DECIMALS, SCORE_DECIMALS, Openings
from pifa.writers.format import Encoded, Origin, Result
from pifa.writers.rows import CsvFormat, cells, numbers, row

_RADIAN_DECIMALS = 5
_NO_FACE = -1  # in the column `face`
# OpenFace's guess at a camera: this focal length in a picture of this size.
_FOCAL_LENGTH, _PICTURE_SIZE = 500, (640, 480)


class _HeadInCamera(NamedTuple):
    centre: Floats
    """(3,) millimetres."""
    angles: Floats
    """(3,) radians, of R = Rx Ry Rz."""
    points: Floats
    """(N,3) millimetres."""


class OpenFace(CsvFormat):
    """Programs read each of OpenFace's cells as a number, so one without a value holds 0."""

    name = "openface"
    _FIRST_COLUMNS = "frame", "face_id", "timestamp", "confidence", "success"

    @cached_property
    def columns(self) -> list[str]:
        return [*self._FIRST_COLUMNS, *self._measured, "source", "face", "error", *Openings._fields]

    @cached_property
    def _measured(self) -> list[str]:
        pose = [f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"]
        return pose + [f"{axis}_{i}" for axis in "xyXYZ" for i in range(len(self.scheme))]

    def encode(self, result: Result, origin: Origin) -> Encoded:
        frame, timestamp = (result.frame or 0) + 1, result.time or 0.0
        rows = []
        for number, face in enumerate(result.faces):
            assert result.size
            head = _in_camera(face, result.size)
            face_id = number if face.id is None else face.id
            rows.append(
                row(
                    cells([frame, face_id, timestamp, round(face.score, SCORE_DECIMALS), 1]),
                    numbers(head.centre.round(PIXEL_DECIMALS)),
                    numbers(head.angles.round(_RADIAN_DECIMALS)),
                    numbers(np.hstack([face.contour_points, head.points]).round(PIXEL_DECIMALS)),
                    cells([result.source, number, None]),
                    cells(opening or 0 for opening in Openings.of(face)),
                )
            )
        if rows:
            return Encoded(b"".join(rows))
        return Encoded(
            row(
                cells([frame, 0, timestamp, 0, 0]),
                cells([0] * len(self._measured)),
                cells([result.source, _NO_FACE, result.error]),
                cells([0] * len(Openings._fields)),
            )
        )


def _in_camera(face: Face, size: tuple[int, int]) -> _HeadInCamera:
    focal_length = _FOCAL_LENGTH * (size[0] / _PICTURE_SIZE[0] + size[1] / _PICTURE_SIZE[1]) / 2
    scale, centroid = face.pixels_per_mm, face.points.mean(axis=0)
    distance = focal_length / scale
    centre = np.append((centroid - np.divide(size, 2)) / focal_length, 1) * distance

    # Our pose is relative to the line of sight, and OpenFace's to the camera's axis. Rodrigues'
    # formula gives the turn from the axis to that line.
    x, y, z = centre / np.linalg.norm(centre)
    cross = np.array([[0, 0, x], [0, 0, y], [-x, -y, 0]])
    to_sight = np.eye(3) + cross + cross @ cross / (1 + z)
    rotation = to_sight @ face.pose.rotation
    angles = (
        math.atan2(-rotation[1, 2], rotation[2, 2]),
        math.asin(np.clip(rotation[0, 2], -1, 1)),
        math.atan2(-rotation[0, 1], rotation[0, 0]),
    )
    offsets = np.column_stack([face.contour_points - centroid, face.points_3d[:, 2]])
    return _HeadInCamera(centre, np.array(angles), centre + offsets / scale @ to_sight.T)
