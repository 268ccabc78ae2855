"""The CSV of Epic's Live Link Face, from which animation tools drive one character."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
import orjson

from pifa.face import Face, Gaze
from pifa.writers.fields import SCORE_DECIMALS
from pifa.writers.format import Document, Encoded, Origin, Result
from pifa.writers.rows import numbers, row

log = logging.getLogger(__name__)

# ARKit's order, as the app writes it.
_EYE = "Blink", "LookDown", "LookIn", "LookOut", "LookUp", "Squint", "Wide"
_BLENDSHAPES = (
    *(f"eye{action}{side}" for side in ("Left", "Right") for action in _EYE),
    "jawForward", "jawRight", "jawLeft", "jawOpen", "mouthClose", "mouthFunnel", "mouthPucker",
    "mouthRight", "mouthLeft", "mouthSmileLeft", "mouthSmileRight", "mouthFrownLeft",
    "mouthFrownRight", "mouthDimpleLeft", "mouthDimpleRight", "mouthStretchLeft",
    "mouthStretchRight", "mouthRollLower", "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper",
    "mouthPressLeft", "mouthPressRight", "mouthLowerDownLeft", "mouthLowerDownRight",
    "mouthUpperUpLeft", "mouthUpperUpRight", "browDownLeft", "browDownRight", "browInnerUp",
    "browOuterUpLeft", "browOuterUpRight", "cheekPuff", "cheekSquintLeft", "cheekSquintRight",
    "noseSneerLeft", "noseSneerRight", "tongueOut",
)  # fmt: skip
_ANGLES = [
    part + angle for part in ("Head", "LeftEye", "RightEye") for angle in ("Yaw", "Pitch", "Roll")
]
_CURVES = *(name[0].upper() + name[1:] for name in _BLENDSHAPES), *_ANGLES
_SIGNS = np.array([1, -1, -1])  # its pitch is positive upwards, and its roll anticlockwise
_TIMECODE_RATE = 60  # frames a second, as in the app


class _Frame(NamedTuple):
    time: float
    curves: dict[str, list[float] | None]
    """Of each person in view, largest first. None is for a face without blendshapes."""


class LiveLink(Document):
    """Some importers go by the rows and not by their times, so each frame is one row.

    An encoded result is a `_Frame` as a JSON line. Whose face is taken is known only at the end.
    """

    name = "livelink"

    def encode(self, result: Result, origin: Origin) -> Encoded:
        if not result.size:
            return Encoded(b"")
        faces = sorted(result.faces, key=lambda face: -face.pixels_per_mm)
        curves = {
            str(i if face.id is None else face.id): _curves(face) for i, face in enumerate(faces)
        }
        return Encoded(orjson.dumps([result.time or 0.0, curves], option=orjson.OPT_APPEND_NEWLINE))

    def assemble(self, results: IO[bytes], document: IO[bytes]) -> None:
        document.write(row(",".join(("Timecode", "BlendShapeCount", *_CURVES)).encode()))
        ids, held = _ids_of_main_person(_frames(results)), np.zeros(len(_CURVES))
        for time, curves in _frames(results):
            held = next((np.array(curves[i]) for i in ids & curves.keys() if curves[i]), held)
            document.write(row(f"{_timecode(time)},{len(_CURVES)}".encode(), numbers(held)))
        if not held.any():
            log.warning("No face had blendshapes, so all of Live Link's curves are 0.")


def _curves(face: Face) -> list[float] | None:
    from pifa.geometry.pose import angles_from_rotation

    if face.blendshapes is None:
        return None
    weights = [face.blendshapes.get(name, 0.0) for name in _BLENDSHAPES]  # the tongue is not seen
    head, eye = angles_from_rotation(face.transform[:3, :3].copy()), (0.0, 0.0, 0.0)
    if face.gaze:
        in_head = Gaze.along(face.gaze.direction @ face.pose.rotation)
        eye = in_head.yaw, in_head.pitch, 0.0
    radians = np.radians([head, eye, eye]) * _SIGNS + 0.0  # the sum turns -0.0 into 0.0
    return list(np.append(weights, radians).round(SCORE_DECIMALS).tolist())


def _frames(results: IO[bytes]) -> Iterator[_Frame]:
    results.seek(0)
    return (_Frame(*orjson.loads(line)) for line in results)


def _ids_of_main_person(frames: Iterable[_Frame]) -> set[str]:
    """The id that is seen longest, and those that may be theirs after a time out of view.

    No two of them are ever in view together.
    """
    counts, company = Counter[str](), defaultdict[str, set[str]](set)
    for frame in frames:
        for person in frame.curves:
            counts[person] += 1
            company[person] |= frame.curves.keys()
    ids: set[str] = set()
    for person, _ in counts.most_common():
        if not company[person] & ids:
            ids.add(person)
    return ids


def _timecode(time: float) -> str:
    """Hours, minutes, seconds, and frames with their fraction."""
    seconds, frames = divmod(round(max(time, 0) * _TIMECODE_RATE, 3), _TIMECODE_RATE)
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}:{frames:06.3f}"
