"""300W-LP and AFLW2000-3D as distributed: a photo and a MATLAB file for each face."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePath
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
    for file in _face_files(files):
        with items.reading(file):
            fields = read_matrices(file)
            if "pt3d_68" in fields:
                x, y, z = fields["pt3d_68"].reshape(3, _POINTS)
                pitch, yaw, roll, *_ = fields["Pose_Para"].ravel()
                points, group = np.column_stack([x, y]), str(file)
                depths.append(-z)
                angles.append(np.degrees([pitch, yaw, roll]))
            else:
                # A face's turned copies differ only in their last number.
                points, group = _turned_copys_points(file), re.sub(r"_\d+$", "", file.stem)
            items.append(Item(str(file), photos[file], points))
            groups.append(group)
    is_3d = len(depths) == len(items)
    in_3d = {"depths": np.array(depths), "angles": np.array(angles)} if is_3d else {}
    return items.labels(files[0].parent, groups=groups, **in_3d)


def _face_files(files: list[File]) -> Iterator[File]:
    """The sets also hold code and its data, mirrored copies, and files of points alone."""
    folders = [PurePath(str(file)).parent.parts for file in files]
    # Unlike `commonpath`, this takes paths on two drives. It compares whole parts here.
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071
    for file, folder in zip(files, folders, strict=True):
        is_aside = any(name == "Code" or name.endswith("_Flip") for name in folder[shared:])
        if not is_aside and not file.name.endswith("_pts.mat"):
            yield file


def _turned_copys_points(file: File) -> Floats:
    """These are in a second file. The copy's `pt2d` holds those of the frontal original."""
    folder: Any = file.parent
    points_file = folder.parent / "landmarks" / folder.name / f"{file.stem}_pts.mat"
    if not points_file.exists():
        raise ValueError(f"has no pt3d_68, and {points_file} is missing")
    fields = read_matrices(points_file)
    points: Floats = fields["pts_3d" if "pts_3d" in fields else "pts_2d"]
    if points.shape not in ((_POINTS, 2), (2, _POINTS)):
        raise ValueError(f"{points_file} holds {points.shape} values, not {_POINTS} points")
    return points if len(points) == _POINTS else points.T
