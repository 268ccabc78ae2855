"""Labelled faces from `.pts` folders, dlib XML, COCO keypoints and 300W-LP's `.mat` files."""

import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pifa.errors import DataError, blaming
from pifa.readers.labels.coco import read_coco, subset_of
from pifa.readers.labels.dlib import read_dlib
from pifa.readers.labels.files import list_files
from pifa.readers.labels.index import indexed_photos
from pifa.readers.labels.labels import Labels
from pifa.readers.labels.mat import read_mats
from pifa.readers.labels.pts import read_pts_files

log = logging.getLogger(__name__)

Data = str | os.PathLike[str] | Labels | tuple[Sequence[Any], ...]

_FORMATS = (
    "a folder or zip of .pts or .mat files or of CVAT's export, "
    "a dlib .xml file or a COCO .json file"
)


def read_labels(data: Data, images: str | os.PathLike[str] | None = None) -> Labels:
    """Read labelled faces, for training or for measuring a model.

    Args:
        data: a folder or zip of `.pts` or `.mat` files, CVAT's export, a dlib `.xml` file, a COCO
            `.json` file, or a tuple of the arguments of `Labels.of`.
        images: the photos' folder, if they are not where the labels say.

    Raises:
        DataError: with all that is wrong with the labels, in one message.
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
        if path.is_dir() or path.suffix.lower() == ".zip":
            return _read_collection(path, folder)
        if path.suffix.lower() == ".xml":
            return read_dlib(path, folder)
        if path.suffix.lower() == ".json":
            return read_coco([path], folder)
        path.stat()  # a missing file is reported as such
        raise ValueError(f"is not {_FORMATS}")


def _read_collection(path: Path, folder: Path | None) -> Labels:
    """A folder or a zip."""
    files = list_files(path)
    read_pts = partial(read_pts_files, indexed=indexed_photos(files))
    for suffix, read in ((".pts", read_pts), (".mat", read_mats)):
        if label_files := [file for file in files if file.suffix.lower() == suffix]:
            return read(label_files, files if folder is None else list_files(folder))
    if subsets := [file for file in files if subset_of(file)]:
        if len(subsets) > 1:
            names = ", ".join(map(subset_of, subsets))
            log.warning(f"{path}: the subsets {names} are read as one. For one, give its .json.")
        return read_coco(subsets, folder)
    others = [str(file) for file in files if file.suffix.lower() in (".xml", ".json")]
    hint = f"Did you mean {others[0]}?" if others else f"Give {_FORMATS}."
    raise ValueError(f"holds no .pts or .mat labels. {hint}")
