"""A face's irises, gaze, place and blendshapes, as the columns that end every table."""

from contextlib import suppress
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.camera import Camera
from pifa.errors import ModelError
from pifa.face import Face
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.writers.fields import ANGLE_DECIMALS, PIXEL_DECIMALS, SCORE_DECIMALS, UNIT_DECIMALS


class Measures(NamedTuple):
    """Each is rounded, and is None if the face lacks it."""

    irises: Floats | None = None
    gaze_direction: Floats | None = None
    gaze_angles: Floats | None = None
    translation: Floats | None = None
    head_box: Floats | None = None
    camera: Floats | None = None
    blendshapes: Floats | None = None

    @classmethod
    def of(cls, face: Face) -> "Measures":
        found: dict[str, Any] = {"irises": face.irises, "blendshapes": face.blendshape_weights}
        found["camera"] = face.camera and astuple(face.camera)
        with suppress(ModelError):  # a face that was read from a file may lack the points
            found["head_box"] = face.head_box
            found["translation"] = face.camera and face.transform[:3, 3]
            if gaze := face.gaze:
                found |= {"gaze_direction": gaze.direction, "gaze_angles": (gaze.yaw, gaze.pitch)}
        known = {name: np.asarray(values) for name, values in found.items() if values is not None}
        return cls(**{name: values.round(_GROUPS[name].decimals) for name, values in known.items()})

    def values(self) -> Floats:
        """One for each of `MEASURE_COLUMNS`, with NaN for what is lacking."""
        groups = zip(self, _GROUPS.values(), strict=True)
        parts = [[np.nan] * len(group.columns) if part is None else part for part, group in groups]
        return np.concatenate(parts, axis=None)

    def as_json(self, face: Face) -> dict[str, Any]:
        """As `Face.to_dict` has them."""
        gaze = transform = None
        if self.gaze_angles is not None:
            yaw, pitch = self.gaze_angles.tolist()
            gaze = {"direction": self.gaze_direction, "yaw": yaw, "pitch": pitch}
        if self.translation is not None:
            transform = face.transform.round(UNIT_DECIMALS)
            transform[:3, 3] = self.translation
        return {
            "irises": self.irises,
            "gaze": gaze,
            "transform": transform,
            "head_box": self.head_box,
            "camera": _named(_CAMERA_FIELDS, self.camera),
            "blendshapes": _named(BLENDSHAPES, self.blendshapes),
        }


def _named(names: tuple[str, ...], values: Floats | None) -> dict[str, float] | None:
    return None if values is None else dict(zip(names, values.tolist(), strict=True))


class _Group(NamedTuple):
    columns: tuple[str, ...]
    decimals: int


_CAMERA_FIELDS = tuple(Camera.__dataclass_fields__)
IRIS_COLUMNS = "iris_right_x", "iris_right_y", "iris_left_x", "iris_left_y"
CAMERA_COLUMNS = tuple(f"camera_{name}" for name in _CAMERA_FIELDS)
_GROUPS = {
    "irises": _Group(IRIS_COLUMNS, PIXEL_DECIMALS),
    "gaze_direction": _Group(("gaze_x", "gaze_y", "gaze_z"), SCORE_DECIMALS),
    "gaze_angles": _Group(("gaze_yaw", "gaze_pitch"), ANGLE_DECIMALS),
    "translation": _Group(("translation_x", "translation_y", "translation_z"), PIXEL_DECIMALS),
    "head_box": _Group(("head_x0", "head_y0", "head_x1", "head_y1"), PIXEL_DECIMALS),
    "camera": _Group(CAMERA_COLUMNS, PIXEL_DECIMALS),
    "blendshapes": _Group(BLENDSHAPES, SCORE_DECIMALS),
}
MEASURE_COLUMNS = tuple(column for group in _GROUPS.values() for column in group.columns)
