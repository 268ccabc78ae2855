"""dlib's imglab XML. Its points are on the pixels as stored, whatever the EXIF orientation."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from pifa.arrays import Floats
from pifa.readers.labels.files import PhotosByName, photo_orientation
from pifa.readers.labels.items import Item, Items, number, stated_size
from pifa.readers.labels.labels import MAX_POINTS, Labels
from pifa.storage.contents import check_nesting, read_bytes

# imglab writes a file's name as it is, though XML wants "&amp;". A zero byte follows in UTF-16.
_RAW_AMPERSAND = re.compile(rb"&(?!(amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);|\0)")
_LEAST_NUMBERED = 0.9  # if this share of a run of numbers is used, the rest were never labelled
_NUMBER_DIGITS = 12  # numbers in names are padded to this many, so that they sort by value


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
            photo = photos[box.image.get("file", "")]
            orientation, size = photo_orientation(photo), stated_size(box.image)
            if size not in (None, orientation.stored_size):
                raise ValueError(
                    f"was labelled on {size} pixels, but {photo} has {orientation.stored_size}"
                )
            points, edges = _points(box, names), _edges(box)
            items.append(
                Item(place, photo, orientation.upright(points), box=orientation.box_upright(edges))
            )
    return items.labels(path, names=tuple(names))


def _points(box: _Box, names: list[str]) -> Floats:
    """(N,2), with NaN for each part that the box lacks."""
    parts = {part["name"]: part for part in box.parts}
    if len(parts) < len(box.parts):
        raise ValueError("has two parts of one name")
    points = np.full((len(names), 2), np.nan)
    for i, name in enumerate(names):
        if name in parts:
            points[i] = [number(parts[name][axis], f"{axis} of part {name}") for axis in "xy"]
    return points


def _edges(box: _Box) -> Floats:
    """x0, y0, x1, y1. dlib's width and height count both the first pixel and the last."""
    left, top, width, height = (
        number(box.attributes.get(key), key) for key in ("left", "top", "width", "height")
    )
    return np.array([left, top, left + width - 1, top + height - 1])


def _in_order(names: set[str]) -> list[str]:
    """dlib orders names as text, so "10" comes before "2". People who number parts do not."""
    if names and all(map(str.isdecimal, names)):
        by_number = {int(name): name for name in names}
        run = range(min(by_number), max(by_number) + 1)
        if len(by_number) == len(names) >= _LEAST_NUMBERED * len(run):
            return [by_number.get(i, str(i)) for i in run]
    return sorted(names, key=lambda name: (_with_padded_numbers(name), name))


def _with_padded_numbers(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_NUMBER_DIGITS), name)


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
    parser.Parse(_RAW_AMPERSAND.sub(b"&amp;", content), True)
    return boxes
