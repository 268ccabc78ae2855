"""dlib's imglab XML. Its points are on the pixels as stored, whatever the EXIF orientation."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from pifa.readers.images import read_layout
from pifa.readers.labels.files import PhotosByName
from pifa.readers.labels.items import Item, Items, number, stated_size
from pifa.readers.labels.labels import MAX_POINTS, Labels
from pifa.storage.contents import check_nesting, read_bytes


class _Box(NamedTuple):
    line: int
    image: dict[str, str]
    attributes: dict[str, str]
    parts: list[dict[str, str]]


def read_dlib(path: Path, folder: Path | None) -> Labels:
    boxes = [box for box in _parse(path) if box.parts and box.attributes.get("ignore") != "1"]
    found = {part.get("name", "") for box in boxes for part in box.parts}
    if len(found) > MAX_POINTS:
        raise ValueError(f"its parts have {len(found):,} names, and the limit is {MAX_POINTS:,}")
    names = _in_order(found)
    items, photos = Items(), PhotosByName(path, folder)
    for box in boxes:
        with items.reading(place := f"{path}, the box on line {box.line}"):
            parts = {part["name"]: part for part in box.parts}
            if len(parts) < len(box.parts):
                raise ValueError("has two parts of one name")
            points = np.full((len(names), 2), np.nan)
            for i, name in enumerate(names):
                if name in parts:
                    points[i] = [
                        number(parts[name][axis], f"{axis} of part {name}") for axis in "xy"
                    ]
            left, top, width, height = (
                number(box.attributes.get(key), key) for key in ("left", "top", "width", "height")
            )
            layout = read_layout(image := photos[box.image.get("file", "")])
            if (size := stated_size(box.image)) not in (None, layout.size):
                raise ValueError(f"was labelled on {size} pixels, but {image} has {layout.size}")
            edges = layout.box_upright(np.array([left, top, left + width - 1, top + height - 1]))
            items.append(Item(place, image, layout.upright(points), box=edges))
    return items.labels(path, names=tuple(names))


def _in_order(names: set[str]) -> list[str]:
    """dlib orders names as text, so "10" comes before "2". People who number parts do not."""
    if names and all(map(str.isdecimal, names)):
        by_number = {int(name): name for name in names}
        run = range(min(by_number), max(by_number) + 1)
        if len(by_number) == len(names) >= 0.9 * len(run):  # a small gap is a point never labelled
            return [by_number.get(i, str(i)) for i in run]
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))


def _parse(path: Path) -> list[_Box]:
    content, encoding, depth = read_bytes(path).lstrip(), None, 0
    with suppress(UnicodeDecodeError):  # imglab writes UTF-8 names, and says ISO-8859-1
        content, encoding = content.decode("utf-8-sig").encode(), "utf-8"
    parser = expat.ParserCreate(encoding)
    image: dict[str, str] = {}
    boxes: list[_Box] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal image, depth
        check_nesting(depth := depth + 1)
        if tag == "image":
            image = attributes
        elif tag == "box":
            boxes.append(_Box(parser.CurrentLineNumber, image, attributes, []))
        elif tag == "part" and boxes:
            boxes[-1].parts.append(attributes)

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse(*_: object) -> None:
        raise ValueError(f"line {parser.CurrentLineNumber} declares an XML entity, which is unsafe")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.EntityDeclHandler = refuse
    parser.Parse(content, True)
    return boxes
