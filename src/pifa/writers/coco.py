"""COCO keypoints, with the jaw on the outline, as in COCO-WholeBody."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import orjson

from pifa.face import Face
from pifa.writers.fields import PIXEL_DECIMALS, SCORE_DECIMALS, Openings
from pifa.writers.format import Document, Encoded, Origin, Result

_JAW = range(17)  # of the built-in points
_CATEGORY_ID = 1
_HIDDEN, _VISIBLE = 1, 2
_IMAGE_START = b'{"file_name"'


class Coco(Document):
    """An encoded result is a JSON line for the image and one for each face, with no ids yet."""

    name = "coco"
    takes_video = False

    def encode(self, result: Result, origin: Origin) -> Encoded:
        if not result.size:
            return Encoded(b"")
        width, height = result.size
        image = {"file_name": self.photo_path(origin), "width": width, "height": height}
        faces = [orjson.dumps(_annotation(face, result.size)) for face in result.faces]
        return Encoded(b"\n".join([json.dumps(image).encode(), *faces, b""]))

    def assemble(self, results: IO[bytes], document: IO[bytes]) -> None:
        category = {
            "id": _CATEGORY_ID,
            "name": "face",
            "supercategory": "person",
            "keypoints": self.scheme.names,
            "skeleton": [[start + 1, end + 1] for start, end in self.scheme.edges],
        }
        document.write(b'{"info":{"description":"Model-labelled by pifa"},')
        document.write(b'"categories":%b,"images":' % json.dumps([category]).encode())
        _write_numbered(document, (line for line in results if line.startswith(_IMAGE_START)))
        results.seek(0)
        document.write(b',"annotations":')
        _write_numbered(document, _faces_with_image_ids(results))
        document.write(b"}\n")


def _faces_with_image_ids(lines: Iterable[bytes]) -> Iterator[bytes]:
    image_id = 0
    for line in lines:
        if line.startswith(_IMAGE_START):
            image_id += 1
        else:
            yield _with_key(line, b"image_id", image_id)


def _write_numbered(document: IO[bytes], objects: Iterable[bytes]) -> None:
    """A JSON list of the objects, with ids from 1."""
    document.write(b"[")
    for number, text in enumerate(objects, 1):
        document.write((b"\n" if number == 1 else b",\n") + _with_key(text, b"id", number).rstrip())
    document.write(b"\n]")


def _with_key(json_object: bytes, key: bytes, value: int) -> bytes:
    return b'{"%b":%d,%b' % (key, value, json_object.removeprefix(b"{"))


def _annotation(face: Face, size: tuple[int, int]) -> dict[str, Any]:
    points, seen = face.contour_points.round(PIXEL_DECIMALS), face.visibility >= 0.5
    # The far jaw is turned away, but the outline that stands for it is in view.
    jaw = [point for point, built_in in face.scheme.built_in_points.items() if built_in in _JAW]
    inside = ((points + 0.5 >= 0) & (points + 0.5 <= size)).all(axis=1)  # (0, 0) is a centre
    seen[jaw] |= (face.self_occluded & inside)[jaw]
    keypoints = zip(*points.T.tolist(), np.where(seen, _VISIBLE, _HIDDEN).tolist(), strict=True)
    left, top = points.min(axis=0).tolist()
    width, height = np.ptp(points, axis=0).round(PIXEL_DECIMALS).tolist()
    return {
        "category_id": _CATEGORY_ID,
        "iscrowd": 0,
        "score": round(face.score, SCORE_DECIMALS),
        "bbox": [left, top, width, height],
        "area": round(width * height, PIXEL_DECIMALS),
        "num_keypoints": len(points),
        "keypoints": [value for keypoint in keypoints for value in keypoint],
        **Openings.of(face).as_json(),
    }
