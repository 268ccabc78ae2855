"""Labelled faces from `.pts` folders, dlib XML, COCO keypoints and 300W-LP's `.mat` files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pifa.errors import DataError, blaming
from pifa.readers.labels.coco import read_coco
from pifa.readers.labels.dlib import read_dlib
from pifa.readers.labels.files import list_files
from pifa.readers.labels.labels import Labels
from pifa.readers.labels.mat import read_mats
from pifa.readers.labels.pts import read_pts_files

Data = str | os.PathLike[str] | Labels | tuple[Sequence[Any], ...]

_FORMATS = "a folder or zip of .pts or .mat files, a dlib .xml file or a COCO .json file"


def read_labels(data: Data, images: str | os.PathLike[str] | None = None) -> Labels:
    """Labels from a path, or from a tuple of `Labels.of`'s arguments.

    `images` is the photos' folder, if they are not where the labels say.
    """
    if isinstance(data, Labels):
        return data
    if isinstance(data, tuple) and 2 <= len(data) <= 4:
        return Labels.of(*data)
    if not isinstance(data, str | os.PathLike):
        raise DataError(
            f"data must be a path, Labels or (images, points), not {type(data).__name__}"
        )
    path, folder = Path(data), None if images is None else Path(images)
    with blaming(path):
        reader = {".xml": read_dlib, ".json": read_coco}.get(path.suffix.lower())
        if reader and not path.is_dir():
            return reader(path, folder)
        path.stat()
        if not (path.is_dir() or path.suffix.lower() == ".zip"):
            raise DataError(f"{path}: is not {_FORMATS}")
        files = list_files(path)
        photos = files if folder is None else list_files(folder)
    for suffix, read in ((".pts", read_pts_files), (".mat", read_mats)):
        if own := [file for file in files if file.suffix.lower() == suffix]:
            return read(own, photos)
    others = [str(file) for file in files if file.suffix.lower() in (".xml", ".json")]
    hint = f"Did you mean {others[0]}?" if others else f"Give {_FORMATS}."
    raise DataError(f"{path}: holds no .pts or .mat labels. {hint}")
