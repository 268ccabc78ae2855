"""OpenFace's CSV columns for gaze, pose and landmarks, and then our own."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.face import Face
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.writers.fields import PIXEL_DECIMALS, SCORE_DECIMALS, Openings
from pifa.writers.format import Encoded, Origin, Result
from pifa.writers.rows import CsvFormat, cells, numbers, row

_RADIAN_DECIMALS = 5
_NO_FACE = -1  # in the column `face`
_GAZE_COLUMNS = (
    *(f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"),
    "gaze_angle_x",
    "gaze_angle_y",
)
_LAST_COLUMNS = *Openings._fields, *BLENDSHAPES


class _HeadInCamera(NamedTuple):
    gaze: Floats
    """For `_GAZE_COLUMNS`."""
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
        return [*self._FIRST_COLUMNS, *self._measured, "source", "face", "error", *_LAST_COLUMNS]

    @cached_property
    def _measured(self) -> list[str]:
        pose = [f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"]
        points = [f"{axis}_{i}" for axis in "xyXYZ" for i in range(len(self.scheme))]
        return [*_GAZE_COLUMNS, *pose, *points]

    def encode(self, result: Result, origin: Origin) -> Encoded:
        frame, timestamp = (result.frame or 0) + 1, result.time or 0.0
        rows = []
        for number, face in enumerate(result.faces):
            head, weights = _in_camera(face), face.blendshape_weights
            weights = np.zeros(len(BLENDSHAPES)) if weights is None else weights
            face_id = number if face.id is None else face.id
            rows.append(
                row(
                    cells([frame, face_id, timestamp, round(face.score, SCORE_DECIMALS), 1]),
                    numbers(head.gaze.round(_RADIAN_DECIMALS)),
                    numbers(head.centre.round(PIXEL_DECIMALS)),
                    numbers(head.angles.round(_RADIAN_DECIMALS)),
                    numbers(np.hstack([face.contour_points, head.points]).round(PIXEL_DECIMALS)),
                    cells([result.source, number, None]),
                    cells(opening or 0 for opening in Openings.of(face)),
                    numbers(weights.round(SCORE_DECIMALS)),
                )
            )
        if rows:
            return Encoded(b"".join(rows))
        return Encoded(
            row(
                cells([frame, 0, timestamp, 0, 0]),
                cells([0] * len(self._measured)),
                cells([result.source, _NO_FACE, result.error]),
                cells([0] * len(_LAST_COLUMNS)),
            )
        )


def _in_camera(face: Face) -> _HeadInCamera:
    from pifa.geometry.perspective import towards

    rotation, centre, camera = face.transform[:3, :3], face.transform[:3, 3], face.camera
    assert camera  # or there would be no transform
    angles = (
        math.atan2(-rotation[1, 2], rotation[2, 2]),
        math.asin(np.clip(rotation[0, 2], -1, 1)),
        math.atan2(-rotation[0, 1], rotation[0, 0]),
    )
    # Each point lies on the ray through its pixel, as deep as the transform puts it.
    rays = (face.contour_points - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    depths = (face.shape @ rotation[2] + centre[2])[:, None]

    gaze = np.zeros(len(_GAZE_COLUMNS))
    if face.gaze:
        # Our gaze is relative to the line of sight, and OpenFace's to the camera's axis.
        x, y, z = towards(centre.copy()) @ face.gaze.direction
        gaze[:] = x, y, z, x, y, z, math.atan2(x, -z), math.atan2(y, -z)
    return _HeadInCamera(gaze, centre, np.array(angles), np.hstack([rays * depths, depths]))
