"""Another detector's boxes, from CSV, JSON, JSON lines or COCO."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

from pifa.errors import BoxError
from pifa.readers.boxes import read_boxes
from pifa.readers.labels.coco import CocoImages, coco_box
from pifa.readers.labels.items import Size, stated_size
from pifa.readers.tables import read_table
from pifa.storage.contents import parse_json

Boxes = dict[int | None, list[list[float]]]
"""One file's boxes, by frame. An image's frame is None."""


class BoxList(NamedTuple):
    """All that a file of boxes says, by each image's name."""

    boxes: dict[str, Boxes]
    sizes: dict[str, Size | None]
    """Where the file states them."""


class _Row(NamedTuple):
    name: Any
    box: Any
    """x0, y0, x1, y1, or None for an image with no face."""
    frame: Any = None
    size: Size | None = None


class _Columns(NamedTuple):
    """A table's heads. Each is "" if the table has none such."""

    name: str
    edges: str
    """Four heads, with spaces between them."""


_NAMES = "source", "file", "filename", "image", "path", "filepath", "imagepath", "imagename", "name"
_SIZES = "x y w h", "x y width height", "left top width height"
_NUMBERED_SIZES = "x1 y1 w h", "x1 y1 width height"
# Numbered columns are landmarks, and no box, if the column that is given here follows them.
_NUMBERED_EDGES = {"x0 y0 x1 y1": "x2", "x1 y1 x2 y2": "x3"}
# The first that a table has is taken, so the numbered ones, which are less sure, come last.
_EDGES = "xmin ymin xmax ymax", "left top right bottom", *_SIZES, *_NUMBERED_EDGES, *_NUMBERED_SIZES
_LEAST_SIDE = 2  # if all boxes are smaller, they are shares of the image and not pixels


def parse_boxes(content: bytes) -> BoxList:
    """A fault is a ValueError."""
    named: dict[str, Boxes] = defaultdict(dict)
    sizes: dict[str, Size | None] = {}
    is_json = re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[\[{\]])", content)
    for row in _json_rows(content) if is_json else _table_rows(content):
        frame = None if row.frame is None else float(row.frame)
        if not isinstance(row.name, str) or not (frame is None or frame.is_integer()):
            raise ValueError(f"{row.name!r} is not a name, or {row.frame!r} not a frame's number")
        boxes = named[row.name].setdefault(None if frame is None else int(frame), [])
        if row.size:
            sizes[row.name] = row.size
        try:
            boxes += [] if row.box is None else read_boxes([row.box]).tolist()
        except BoxError as error:
            raise ValueError(f"{row.name}: {str(error).replace('box 0', 'its box')}") from error
    if not named:
        raise ValueError("names no image")
    every_box = [box for frames in named.values() for boxes in frames.values() for box in boxes]
    if every_box and all(max(x1 - x0, y1 - y0) < _LEAST_SIDE for x0, y0, x1, y1 in every_box):
        raise ValueError("its boxes are tiny. They must be pixels, not shares of the image")
    return BoxList(named, sizes)


def _json_rows(text: bytes) -> Iterator[_Row]:
    if re.match(rb'\W*\{\s*"source"\s*:', text):  # the JSON lines that pifa writes
        for record in map(parse_json, filter(bytes.strip, text.split(b"\n"))):
            for box in [face["box"] for face in record["faces"]] or [None]:
                yield _Row(record["source"], box, frame=record.get("frame"))
    elif not isinstance(document := parse_json(text), dict):
        raise ValueError("is a list, and must be an object of file names and their boxes")
    elif "annotations" in document:
        images = CocoImages(document)
        for entry in document["annotations"]:
            image = images.of(entry)
            yield _Row(image["file_name"], coco_box(entry["bbox"]), size=stated_size(image))
    else:
        for name, rows in document.items():
            is_one_box = rows and not isinstance(rows[0], list)
            boxes = [row[:4] for row in ([rows] if is_one_box else rows or [])]  # less any score
            yield from (_Row(name, box) for box in boxes or [None])


def _table_rows(content: bytes) -> Iterator[_Row]:
    table = read_table(content, lambda heads: all(_columns(heads)))
    if table is None:
        raise ValueError(
            "is not JSON, and needs a header: source, and x0, y0, x1, y1 or x, y, w, h"
        )
    columns = _columns(table.heads)
    widths = [head for head in table.heads if re.fullmatch("width|(b?box|face)w(idth)?", head)]
    if "width" in columns.edges and len(widths) > 1:
        raise ValueError("has two widths, and either may be the box's. Call its size w and h")
    gives_sizes = columns.edges in _SIZES + _NUMBERED_SIZES
    names, boxes = table.texts(columns.name), table.numbers(columns.edges.split())
    frames = table.numbers(["frame"]) if "frame" in table.heads else repeat(None)
    for name, box, frame in zip(names, boxes, frames, strict=False):
        if box and gives_sizes:
            x, y, width, height = box
            box = [x, y, x + width, y + height]
        yield _Row(name, box, frame=frame[0] if frame else None)


def _columns(heads: list[str]) -> _Columns:
    name = next((name for name in _NAMES if name in heads), "")
    for edges in _EDGES:
        first, *_ = wanted = edges.split()
        # A table with both a box and landmarks has the first head twice, as x0 and as x_0.
        are_landmarks = _NUMBERED_EDGES.get(edges) in heads and heads.count(first) == 1
        if {*wanted} <= {*heads} and not are_landmarks:
            return _Columns(name, edges)
    return _Columns(name, "")
