"""Read the public sets of faces: AFLW and 300-W with their labels, and FairFace."""

import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.geometry.scheme import BUILT_IN_COUNT, FROM_68, Scheme

AFLW = Scheme.built_in("aflw21")
AFLW_SIDE = 120
"""Of its crops, in pixels."""
AFLW_EARS = [12, 16]
"""Its two points that none of the 68 is the same as."""
AFLW_FROM_68 = FROM_68[len(AFLW)]
UNKNOWN, TURNED, COVERED, SEEN = -1, 0, 1, 2
"""The states that MERL-RAV gives a point."""
FAIRFACE_SIDE = 144
"""The pixels that FairFace's photos are reduced to."""
FAIRFACE_BOX = FAIRFACE_SIDE * np.array([0.14, 0.21, 0.86, 0.93])
"""Where such a photo has its face."""

_AFLW_PIXELS_PER_MM = 85 / 135  # a face's side in its crops, and on the mean head
_MAX_DISAGREEMENT = 7.0  # mm between a face's two labellings, beyond which the 68 are misplaced


class Marks(NamedTuple):
    """The labels that people gave to AFLW's and 300-W's training faces. NaN is "not labelled"."""

    images: list[Pixels]
    contour_points: Floats
    """(n,68,2): MERL-RAV's on AFLW, and 300-W's."""
    aflw_points: Floats
    """(n,21,2)"""
    states: Integers
    """(n,68)"""
    photos: Integers
    """(n,): equal for copies of one photo."""
    validation: Flags
    from_300w: Flags

    @property
    def points(self) -> Floats:
        """(n,89,2): the contour points, and then AFLW's."""
        return np.hstack([self.contour_points, self.aflw_points])


def read_zipped(archive: zipfile.ZipFile, name: str) -> Pixels:
    return np.asarray(Image.open(archive.open(name)).convert("RGB"))


def read_marks(data: Path) -> Marks:
    """AFLW's faces, and then 300-W's."""
    aflw, archive = np.load(data / "aflw/labels.npz"), zipfile.ZipFile(data / "aflw/images.zip")
    images = [read_zipped(archive, name) for name in aflw["image"]]
    points68, points21, states = aflw["points68"], aflw["points21"], aflw["state68"]
    misplaced = _disagreements(points68, points21) > _MAX_DISAGREEMENT
    points68[misplaced], states[misplaced] = np.nan, UNKNOWN
    _, photos = np.unique(aflw["photo"], return_inverse=True)

    more_images, more_points = _read_300w(data / "300w/300w.zip")
    more = len(more_images)
    return Marks(
        images=images + more_images,
        contour_points=np.concatenate([points68, more_points]),
        aflw_points=np.concatenate([points21, np.full((more, len(AFLW), 2), np.nan)]),
        states=np.concatenate([states, np.full((more, BUILT_IN_COUNT), UNKNOWN)]),
        photos=np.concatenate([photos, photos.max() + 1 + np.arange(more)]),
        validation=np.concatenate([aflw["validation"], np.zeros(more, bool)]),
        from_300w=np.arange(len(images) + more) >= len(images),
    )


def _read_300w(path: Path) -> tuple[list[Pixels], Floats]:
    """The training faces, and their points counted from 0."""
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if name.endswith(".pts") and "testset" not in name]
    images = [read_zipped(archive, name.replace(".pts", ".webp")) for name in names]
    points = [np.loadtxt(archive.open(name), skiprows=3, max_rows=BUILT_IN_COUNT) for name in names]
    return images, np.array(points) - 1


def _disagreements(points68: Floats, points21: Floats) -> Floats:
    """(n,): the median millimetres between the points that both labellings have, or 0 for none."""
    shared = np.setdiff1d(np.flatnonzero(AFLW_FROM_68.max(axis=1) == 1), AFLW_EARS)
    among_68 = AFLW_FROM_68[shared].argmax(axis=1)
    distances = np.linalg.norm(points68[:, among_68] - points21[:, shared], axis=2)
    return np.ma.median(np.ma.masked_invalid(distances), axis=1).filled(0) / _AFLW_PIXELS_PER_MM


def fairface_paths(folder: Path, part: str = "train") -> list[Path]:
    """Its photos: of every origin and age, and many of them dark, small or blurred."""
    return sorted((folder / part).glob("*.jpg"))


def london_photos(path: Path) -> list[Pixels]:
    """All views of the people with an even number. The others are left for measuring."""
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if re.search(r"/\d\d[02468]_", name)]
    return [read_zipped(archive, name) for name in names]


def read_fairface(path: Path) -> Pixels:
    return np.asarray(Image.open(path).convert("RGB").resize((FAIRFACE_SIDE, FAIRFACE_SIDE)))
