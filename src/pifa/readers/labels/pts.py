"""iBUG's `.pts`: one file a face, with 1-based points."""

import re
from dataclasses import replace
from itertools import chain, takewhile

import numpy as np

from pifa.arrays import Floats
from pifa.readers.labels.files import PhotosByStem
from pifa.readers.labels.items import MAX_FACE_BYTES, Item, Items, numbers
from pifa.readers.labels.labels import Labels
from pifa.storage.contents import File, read_bytes


def read_pts_files(files: list[File], others: list[File]) -> Labels:
    photos, items = PhotosByStem(others), Items()
    for file in files:
        with items.reading(file):
            points, visible = _unmask(read_rows(file, 2))
            items.append(Item(str(file), photos[file], points - 1, visible))
    labels = items.labels(files[0].parent)
    # Only a set that marks some points as hidden says that the others can be seen.
    return (
        labels if (labels.visible == 0).any() else replace(labels, visible=labels.visible * np.nan)
    )


def read_rows(file: File, columns: int) -> Floats:
    """The (N,columns) numbers between the braces or, with none, below any header."""
    text = read_bytes(file, MAX_FACE_BYTES).decode("utf-8-sig")
    lines = [line.strip(" \t,;") for line in text.splitlines()]
    if lines.count("{") > 1:
        raise ValueError("holds several faces, and must hold one")
    numeric = (i for i, line in enumerate(lines) if re.match(r"(?i)[-+.\d]|nan\b", line))
    first = lines.index("{") + 1 if "{" in lines else next(numeric, len(lines))
    below = takewhile(lambda pair: pair[1] != "}", enumerate(lines[first:], first + 1))
    rows = {at: line.replace(",", " ").replace(";", " ").split() for at, line in below if line}
    for at in (at for at, cells in rows.items() if len(cells) != columns):
        raise ValueError(
            f"line {at}, {lines[at - 1][:40]!r}, has {len(rows[at])} numbers, not {columns}"
        )
    places = [*rows]
    values = numbers([*chain(*rows.values())], lambda i: f"a value on line {places[i // columns]}")
    stated = re.search(r"(?i)n_points\W*(\d+)", " ".join(lines[:first]))
    if stated and int(stated[1]) != len(rows):
        raise ValueError(f"has {len(rows)} points, but its header says {stated[1]}")
    if not rows:
        raise ValueError("holds no points")
    return values.reshape(-1, columns)


def _unmask(points: Floats) -> tuple[Floats, Floats]:
    """MERL-RAV writes a point that is turned away as (-1, -1), and a covered one as (-x, -y)."""
    if (points >= 0).all():
        return points, np.ones(len(points))
    turned, negative = (points == -1).all(axis=1), (points < 0).all(axis=1)
    # A face may also just cross the image's corner. Then other points lie past each edge.
    rest = points[~negative & np.isfinite(points).all(axis=1)]
    reach = np.ptp(rest, axis=0).max() / 2 if (rest < 0).any(axis=0).all() else 0
    covered = negative & ~turned & (points.min(axis=1) < -reach)
    visible = np.where(np.isnan(points[:, 0]), np.nan, ~(turned | covered))
    points = np.where(turned[:, None], np.nan, np.where(covered[:, None], -points, points))
    return points, visible
