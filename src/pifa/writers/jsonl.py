"""One JSON line for each image or frame."""

import json
from typing import Any

import orjson

from pifa.face import Face
from pifa.writers.fields import (
    ANGLE_DECIMALS,
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    UNIT_DECIMALS,
    Openings,
    PointField,
)
from pifa.writers.format import Encoded, EveryField, Origin, Result
from pifa.writers.measures import Measures


class JsonLines(EveryField):
    name = "jsonl"

    def encode(self, result: Result, origin: Origin) -> Encoded:
        width, height = result.size or (None, None)
        line: dict[str, object] = {
            "source": _json_text(result.source),
            "width": width,
            "height": height,
            "error": _json_text(result.error),
        }
        if result.frame is not None:
            line |= {"frame": result.frame, "time": result.time}
        line["faces"] = [_rounded(face, self.point_fields) for face in result.faces]
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        return Encoded(orjson.dumps(line, option=options))


def _json_text(text: str | None) -> orjson.Fragment:
    """A name that is not UTF-8 holds lone surrogates, which orjson refuses. This escapes them."""
    return orjson.Fragment(json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace"))


def _rounded(face: Face, fields: tuple[PointField, ...]) -> dict[str, Any]:
    """`Face.to_dict`, with no more digits than mean something."""
    pose = face.pose
    return {
        "box": face.box.round(PIXEL_DECIMALS),
        "score": round(face.score, SCORE_DECIMALS),
        "id": face.id,
        "view": face.view,
        "pose": {
            "yaw": round(pose.yaw, ANGLE_DECIMALS),
            "pitch": round(pose.pitch, ANGLE_DECIMALS),
            "roll": round(pose.roll, ANGLE_DECIMALS),
            "rotation": pose.rotation.round(UNIT_DECIMALS),
        },
        **Openings.of(face).as_json(),
        **Measures.of(face).as_json(face),
        **{field.name: field.rounded(face) for field in fields if field.is_in(face)},
    }
