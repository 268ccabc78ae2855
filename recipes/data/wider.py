"""Read WIDER FACE's validation photos, with the boxes that people drew."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats

_PHOTOS = "YOLOv8-Face/WIDER_val/images"
_BOXES = "widerface_yolo/YOLO-FaceV2-master/data/widerface/wider_face_split"
_INVALID = 7  # the column that marks a face too poor to be counted


class WiderPhoto(NamedTuple):
    path: Path
    boxes: Floats
    """(n,4), from forehead to chin."""
    is_valid: Flags


def wider_photos(data: Path, photos: Path, part: str) -> Iterator[WiderPhoto]:
    """Those of our "train" or "validation" part. All others are reserved for testing."""
    names = set(json.loads((data / "scenes/wider_split.json").read_bytes())[part])
    lines = iter((photos / _BOXES / "wider_face_val_bbx_gt.txt").read_text().splitlines())
    for name in lines:
        rows = np.loadtxt(list(islice(lines, int(next(lines)))), ndmin=2)
        if name in names:
            rows = rows[(rows[:, 2:4] > 0).all(axis=1)]
            corners, sizes = rows[:, :2], rows[:, 2:4]
            boxes = np.hstack([corners, corners + sizes]) - 0.5  # from edges to pixel centres
            yield WiderPhoto(photos / _PHOTOS / name, boxes, rows[:, _INVALID] == 0)
