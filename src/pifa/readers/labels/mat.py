"""300W-LP and AFLW2000-3D as distributed: a photo and a MATLAB file for each face."""

import os
import re
from typing import Any

import numpy as np

from pifa.arrays import Floats
from pifa.readers.labels.files import PhotosByStem
from pifa.readers.labels.items import Item, Items
from pifa.readers.labels.labels import Labels
from pifa.readers.labels.matlab import read_matrices
from pifa.storage.contents import File

_POINTS = 68


def read_mats(files: list[File], others: list[File]) -> Labels:
    photos, items, depths, angles, groups = PhotosByStem(others), Items(), [], [], []
    root = os.path.commonpath([str(file.parent) for file in files])
    for file in files:
        # The sets also hold code and its data, the points' own files, and mirrored copies.
        if re.search(r"[/\\]Code[/\\]|_Flip[/\\]|_pts.mat$", str(file)[len(root) :]):
            continue
        with items.reading(file):
            fields = read_matrices(file)
            if "pt3d_68" in fields:
                x, y, z = fields["pt3d_68"].reshape(3, _POINTS)
                points, group = np.column_stack([x, y]), str(file)
                depths.append(-z)
                angles.append(np.degrees(fields["Pose_Para"].ravel()[[0, 1, 2]]))
            else:
                # A face's turned copies differ only in their last number.
                points, group = _turned_copys_points(file), re.sub(r"_\d+$", "", file.stem)
            items.append(Item(str(file), photos[file], points))
            groups.append(group)
    in_3d = (
        {"depths": np.array(depths), "angles": np.array(angles)}
        if len(depths) == len(items)
        else {}
    )
    return items.labels(files[0].parent, groups=groups, **in_3d)


def _turned_copys_points(file: File) -> Floats:
    """Not its own `pt2d`, which is the frontal original's in every copy."""
    folder: Any = file.parent
    own = folder.parent / "landmarks" / folder.name / f"{file.stem}_pts.mat"
    if not own.exists():
        raise ValueError(f"has no pt3d_68, and {own} is missing")
    fields = read_matrices(own)
    points: Floats = fields["pts_3d" if "pts_3d" in fields else "pts_2d"]
    if points.shape not in ((_POINTS, 2), (2, _POINTS)):
        raise ValueError(f"{own} holds {points.shape} values, not {_POINTS} points")
    return points if len(points) == _POINTS else points.T
