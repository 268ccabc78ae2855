"""Another detector's boxes, from CSV, JSON, JSON lines or COCO."""

import csv
import hashlib
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from pifa.errors import BoxError, blaming
from pifa.readers.boxes import read_boxes
from pifa.readers.folders import local_spellings
from pifa.storage.contents import parse_json, read_bytes

Boxes = dict[int | None, list[list[float]]]
"""One file's boxes, by frame. An image's frame is None."""
_Row = tuple[str, Any, Any]  # the file's name, the frame, and x0, y0, x1, y1 or None

_NAMES = "source", "file", "filename", "image", "path", "filepath", "imagepath", "imagename", "name"
_CORNERS = "x0 y0 x1 y1", "x1 y1 x2 y2", "xmin ymin xmax ymax", "left top right bottom"
_SIZES = "x y w h", "x y width height", "left top width height", "x1 y1 w h", "x1 y1 width height"


class BoxFile:
    """A name means the file at that path from the box file's folder, or else from here.

    Any other means the one input whose path ends in it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        named: dict[str, Boxes] = defaultdict(dict)
        with blaming(path, BoxError):
            content = read_bytes(path)
            is_json = re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[\[{\]])", content)
            for name, frame, box in _json(content) if is_json else _table(content):
                boxes = named[name].setdefault(
                    None if frame in (None, "") else int(float(frame)), []
                )
                try:
                    boxes += [] if box is None else read_boxes([box]).tolist()
                except BoxError as error:
                    raise ValueError(f"{name}: {str(error).replace('box 0', 'its box')}") from error
            if not named:
                raise ValueError("names no image")
        self.digest = hashlib.sha256(content).hexdigest()
        self._boxes: dict[str, Boxes] = {}
        for key, own in zip(_keys(list(named), path.parent), named.values(), strict=True):
            for frame, boxes in own.items():
                self._boxes.setdefault(key, {}).setdefault(frame, []).extend(boxes)
        self._claims: dict[str, str] = {}

    @property
    def used(self) -> bool:
        return bool(self._claims)

    @property
    def unused(self) -> list[str]:
        return [key for key in self._boxes if key not in self._claims]

    def of(self, source: str) -> Boxes:
        real, parts = os.path.realpath(source), Path(source).absolute().parts
        for key in real, *("/".join(parts[i:]) for i in range(1, len(parts))):
            if key in self._boxes:
                if self._claims.setdefault(key, real) != real:
                    raise BoxError(f"{self.path}: {key} could be {self._claims[key]} or {real}")
                return self._boxes[key]
        return {}


def _keys(names: list[str], folder: Path) -> Iterator[str]:
    """Real paths, or else the ends of paths: another machine's lose the folder that they share."""
    written = [PureWindowsPath(name) for name in names]
    rooted = [path.parent.parts for path in written if path.root]
    shared = len(os.path.commonprefix(rooted))  # noqa: RUF071 (of whole parts)
    for name, path in zip(names, written, strict=True):
        places = (root / own for own in local_spellings(name) for root in (folder, Path()))
        found = next(filter(os.path.isfile, places), None)
        yield (
            os.path.realpath(found) if found else "/".join(path.parts[shared if path.root else 0 :])
        )


def _json(text: bytes) -> Iterator[_Row]:
    if re.match(rb'\W*\{\s*"source"\s*:', text):  # our own lines
        for record in map(parse_json, filter(bytes.strip, text.split(b"\n"))):
            for box in [face["box"] for face in record["faces"]] or [None]:
                yield record["source"], record.get("frame"), box
    elif not isinstance(document := parse_json(text), dict):
        raise ValueError("is a list, and must be an object of file names and their boxes")
    elif "annotations" in document:
        names = {image["id"]: image["file_name"] for image in document["images"]}
        for entry in document["annotations"]:
            x, y, width, height = entry["bbox"]
            yield names[entry["image_id"]], None, (x, y, x + width, y + height)
    else:
        for name, rows in document.items():
            rows = [rows] if rows and not isinstance(rows[0], list) else rows
            yield from ((name, None, box) for box in [row[:4] for row in rows] or [None])


def _table(text: bytes) -> Iterator[_Row]:
    """Below the first line that is a header, with any of the usual separators."""
    lines = io.StringIO(text.decode("utf-8-sig"), newline="").readlines()
    for at, separator in ((at, own) for at in range(min(len(lines), 20)) for own in ",;\t "):
        rows = csv.reader(lines[at:], delimiter=separator, skipinitialspace=True)
        heads = [re.sub(r"[\W_]", "", cell.lower()) for cell in next(rows, [])]
        name = next((name for name in _NAMES if name in heads), None)
        edges = next((own for own in _CORNERS + _SIZES if {*own.split()} <= {*heads}), None)
        if name and edges:
            break
    else:
        raise ValueError("needs a header: source, and then x0, y0, x1, y1 or x, y, w, h")
    # Of two columns that are spelled alike, as x0 and x_0 are, the first counts.
    for row in (
        dict([*zip(heads, row, strict=False)][::-1]) for row in rows if "".join(row).strip()
    ):
        cells = [row.get(edge, "").strip().replace(",", ".") for edge in edges.split()]
        try:
            x, y, a, b = map(float, cells if any(cells) else "0000")
        except ValueError:
            raise ValueError(f"line {at + rows.line_num} has {cells}, not four numbers") from None
        box = (x, y, a, b) if edges in _CORNERS else (x, y, x + a, y + b)
        yield row[name].strip(), row.get("frame"), box if any(cells) else None
