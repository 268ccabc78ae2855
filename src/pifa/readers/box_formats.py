"""Another detector's boxes, from CSV, JSON, JSON lines or COCO."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from pifa.errors import BoxError
from pifa.readers.boxes import read_boxes
from pifa.readers.labels.coco import CocoImages
from pifa.readers.labels.items import Size, stated_size
from pifa.readers.tables import read_table
from pifa.storage.contents import parse_json

Boxes = dict[int | None, list[list[float]]]
"""One file's boxes, by frame. An image's frame is None."""
_Row = tuple[str, Any, Any]  # the file's name, the frame, and x0, y0, x1, y1 or None

_NAMES = "source", "file", "filename", "image", "path", "filepath", "imagepath", "imagename", "name"
_SIZES = "x y w h", "x y width height", "left top width height", "x1 y1 w h", "x1 y1 width height"
# Numbered columns come late, and only if no such column follows them: they may be landmarks.
_NUMBERED = {"x0 y0 x1 y1": "x2", "x1 y1 x2 y2": "x3"}
_EDGES = "xmin ymin xmax ymax", "left top right bottom", *_SIZES[:3], *_NUMBERED, *_SIZES[3:]
_LEAST_SIDE = 2


def parse_boxes(content: bytes) -> tuple[dict[str, Boxes], dict[str, Size | None]]:
    """By each file's name, its boxes and any size that is stated. A fault is a ValueError."""
    named: dict[str, Boxes] = defaultdict(dict)
    sizes: dict[str, Size | None] = {}
    is_json = re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[\[{\]])", content)
    for name, frame, box in _json(content, sizes) if is_json else _table(content):
        if not isinstance(name, str) or not (frame is None or float(frame).is_integer()):
            raise ValueError(f"{name!r} is not a name, or {frame!r} not a frame's number")
        boxes = named[name].setdefault(None if frame is None else int(frame), [])
        try:
            boxes += [] if box is None else read_boxes([box]).tolist()
        except BoxError as error:
            raise ValueError(f"{name}: {str(error).replace('box 0', 'its box')}") from error
    if not named:
        raise ValueError("names no image")
    rows = [box for own in named.values() for boxes in own.values() for box in boxes]
    if rows and all(max(x1 - x0, y1 - y0) < _LEAST_SIDE for x0, y0, x1, y1 in rows):
        raise ValueError("its boxes are tiny. They must be pixels, not shares of the image")
    return named, sizes


def _json(text: bytes, sizes: dict[str, Size | None]) -> Iterator[_Row]:
    """`sizes` is told those that the file states of its images."""
    if re.match(rb'\W*\{\s*"source"\s*:', text):  # our own lines
        for record in map(parse_json, filter(bytes.strip, text.split(b"\n"))):
            for box in [face["box"] for face in record["faces"]] or [None]:
                yield record["source"], record.get("frame"), box
    elif not isinstance(document := parse_json(text), dict):
        raise ValueError("is a list, and must be an object of file names and their boxes")
    elif "annotations" in document:
        images = CocoImages(document)
        for entry in document["annotations"]:
            (x, y, width, height), image = entry["bbox"], images.of(entry)
            sizes[image["file_name"]] = stated_size(image)
            yield image["file_name"], None, (x, y, x + width, y + height)
    else:
        for name, rows in document.items():
            rows = [rows] if rows and not isinstance(rows[0], list) else rows or []
            yield from ((name, None, box) for box in [row[:4] for row in rows] or [None])


def _table(content: bytes) -> Iterator[_Row]:
    table = read_table(content, lambda heads: all(_columns(heads)))
    if table is None:
        raise ValueError(
            "is not JSON, and needs a header: source, and x0, y0, x1, y1 or x, y, w, h"
        )
    name, edges = _columns(table.heads)
    widths = [head for head in table.heads if re.fullmatch("width|(b?box|face)w(idth)?", head)]
    if "width" in edges and len(widths) > 1:
        raise ValueError("has two widths, and either may be the box's. Call its size w and h")
    frames = table.numbers(["frame"]) if "frame" in table.heads else repeat(None)
    for source, box, frame in zip(
        table.texts(name), table.numbers(edges.split()), frames, strict=False
    ):
        if box and edges in _SIZES:
            box[2:] = box[0] + box[2], box[1] + box[3]
        yield source, frame and frame[0], box


def _columns(heads: list[str]) -> tuple[str, str]:
    """That of the files' names, and those of the edges."""
    name = next((name for name in _NAMES if name in heads), "")
    for edges in (own for own in _EDGES if {*own.split()} <= {*heads}):
        if _NUMBERED.get(edges) not in heads or heads.count(edges.split()[0]) > 1:
            return name, edges
    return name, ""
