"""One JSON line for each image."""

import json
from typing import Any

from pifa.face import Face


def face_record(face: Face) -> dict[str, Any]:
    """A face's fields, less its scheme, with no more digits than mean something."""
    pose = face.pose
    return {
        "box": face.box.round(2).tolist(),
        "score": round(face.score, 4),
        "id": face.id,
        "view": face.view,
        "pose": {
            "yaw": round(pose.yaw, 3),
            "pitch": round(pose.pitch, 3),
            "roll": round(pose.roll, 3),
            "rotation": pose.rotation.round(7).tolist(),
        },
        "points": face.points.round(2).tolist(),
        "contour_points": face.contour_points.round(2).tolist(),
        "points_3d": face.points_3d.round(2).tolist(),
        "shape": face.shape.round(2).tolist(),
        "visibility": face.visibility.round(3).tolist(),
        "self_occluded": face.self_occluded.tolist(),
    }


def image_line(
    source: str, size: tuple[int, int] | None, faces: list[Face], error: str | None
) -> bytes:
    """UTF-8, with its line break. `size` is width and height, if the image could be read."""
    width, height = size or (None, None)
    record = {"source": source, "width": width, "height": height, "error": error}
    text = json.dumps(
        record | {"faces": [face_record(face) for face in faces]},
        ensure_ascii=False,
        separators=(",", ":"),
    )
    # A file name that is not UTF-8 holds lone surrogates. This writes them as JSON's own escapes.
    return f"{text}\n".encode(errors="backslashreplace")
