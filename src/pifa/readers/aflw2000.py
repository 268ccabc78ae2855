"""AFLW2000-3D as distributed: a `.jpg` and a `.mat` for each face, zipped or in a folder."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat

from pifa.arrays import Floats, Pixels
from pifa.errors import DataError
from pifa.readers.images import read_image

POINTS = 68

_Place = Path | zipfile.Path


class Sample(NamedTuple):
    name: str
    image: Pixels
    """RGB."""
    points: Floats
    """(68,2), with the anatomical jaw."""
    angles: Floats
    """Pitch, yaw and roll in degrees, in the benchmark's own convention."""


def read_aflw2000(path: str | os.PathLike[str]) -> Iterator[Sample]:
    with _blaming(path):
        root: _Place = Path(path) if Path(path).is_dir() else zipfile.Path(path)
        labels = _labels_in(root) or [
            file for folder in root.iterdir() if folder.is_dir() for file in _labels_in(folder)
        ]
    if not labels:
        raise DataError(f"{path}: holds no .mat labels, so it is not AFLW2000-3D")
    for folder, label in sorted(labels, key=str):
        with _blaming(label):
            fields = loadmat(
                io.BytesIO(label.read_bytes()), variable_names=["pt3d_68", "Pose_Para"]
            )
            points = fields["pt3d_68"].reshape(3, POINTS)[:2].T.astype(np.float64)
            angles = np.degrees(fields["Pose_Para"].ravel()[[0, 1, 2]])
            if not (np.isfinite(points).all() and np.ptp(points, axis=0).all()):
                raise ValueError("pt3d_68 does not hold a face")
        with _blaming(photo := folder / f"{label.stem}.jpg"):
            image = read_image(photo.read_bytes()).rgb
        yield Sample(label.stem, image, points, angles)


def _labels_in(folder: _Place) -> list[tuple[_Place, _Place]]:
    return [
        (folder, file) for file in folder.iterdir() if file.suffix == ".mat" and file.name[0] != "."
    ]


@contextmanager
def _blaming(path: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # zipfile and SciPy's MATLAB reader share no narrower base
        cause = "No such file" if isinstance(error, FileNotFoundError) else error
        cause = f"it has no {error}" if isinstance(error, KeyError) else cause
        raise DataError(f"{path}: cannot be read as AFLW2000-3D: {cause}") from error
