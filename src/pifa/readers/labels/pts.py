"""iBUG's `.pts`: one file a face, with 1-based points."""

import re
from dataclasses import replace
from itertools import chain

import numpy as np

from pifa.arrays import Floats
from pifa.readers.labels.files import PhotosByStem
from pifa.readers.labels.items import MAX_FACE_BYTES, Item, Items, numbers
from pifa.readers.labels.labels import Labels
from pifa.storage.contents import File, read_bytes

_TURNED_AWAY = -1  # MERL-RAV's x and y for such a point


def read_pts_files(files: list[File], others: list[File], indexed: dict[str, str]) -> Labels:
    photos, items = PhotosByStem(others, indexed), Items()
    for file in files:
        with items.reading(file):
            points, visible = _with_visibility(read_rows(file, 2))
            items.append(Item(str(file), photos[file], points - 1, visible))
    labels = items.labels(files[0].parent)
    # Only a set that marks some points as hidden says that the others can be seen.
    if (labels.visible == 0).any():
        return labels
    return replace(labels, visible=np.full_like(labels.visible, np.nan))


def read_rows(file: File, columns: int) -> Floats:
    """The (N,columns) numbers between the braces or, with none, below any header."""
    text = read_bytes(file, MAX_FACE_BYTES).decode("utf-8-sig")
    lines = [line.strip(" \t,;") for line in text.splitlines()]
    first = _first_row(lines)
    rows: dict[int, list[str]] = {}  # by their line's number
    for number, line in enumerate(lines[first:], first + 1):
        if line == "}":
            break
        if line:
            rows[number] = cells = line.replace(",", " ").replace(";", " ").split()
            if len(cells) != columns:
                raise ValueError(
                    f"line {number}, {line[:40]!r}, has {len(cells)} numbers, not {columns}"
                )
    places = [*rows]
    values = numbers([*chain(*rows.values())], lambda i: f"a value on line {places[i // columns]}")
    stated = re.search(r"(?i)n_points\W*(\d+)", " ".join(lines[:first]))
    if stated and int(stated[1]) != len(rows):
        raise ValueError(f"has {len(rows)} points, but its header says {stated[1]}")
    if not rows:
        raise ValueError("holds no points")
    return values.reshape(-1, columns)


def _first_row(lines: list[str]) -> int:
    """The index of the line after the brace or, with none, of the first that begins as a number."""
    if lines.count("{") > 1:
        raise ValueError("holds several faces, and must hold one")
    if "{" in lines:
        return lines.index("{") + 1
    numeric = (i for i, line in enumerate(lines) if re.match(r"(?i)[-+.\d]|nan\b", line))
    return next(numeric, len(lines))


def _with_visibility(points: Floats) -> tuple[Floats, Floats]:
    """MERL-RAV writes a point that is turned away as (-1, -1), and a covered one as (-x, -y)."""
    if (points >= 0).all():
        return points, np.ones(len(points))
    turned, negative = (points == _TURNED_AWAY).all(axis=1), (points < 0).all(axis=1)
    # Both coordinates are also negative where a face crosses the image's top left corner. Then
    # other points lie past each of the two edges, and a point within half a face is taken as it is.
    rest = points[~negative & np.isfinite(points).all(axis=1)]
    crosses_corner = (rest < 0).any(axis=0).all()
    overhang = np.ptp(rest, axis=0).max() / 2 if crosses_corner else 0
    covered = negative & ~turned & (points.min(axis=1) < -overhang)
    visible = np.where(np.isnan(points[:, 0]), np.nan, ~(turned | covered))
    points = np.where(turned[:, None], np.nan, np.where(covered[:, None], -points, points))
    return points, visible
