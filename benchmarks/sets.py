"""The data sets as the benchmarks read them. docs/recipes.md describes the folder."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.windows import tight_boxes
from pifa.readers.images import read_image
from pifa.readers.labels import read_labels
from pifa.readers.labels.labels import Labels

JAW, INNER = slice(None, 17), slice(17, None)
"""Of the 68 points."""
UNKNOWN, TURNED, COVERED, SEEN = -1, 0, 1, 2
"""The states that MERL-RAV gives a point."""
CENTRAL_SQUARE = 17.1, 17.1, 101.9, 101.9  # of AFLW's crops. It stands in for AFLW's boxes
PAPER_TRAIN, PAPER_TEST = 1, 2


def photos(path: Path, part: str = "") -> Iterator[tuple[str, Pixels]]:
    """The name and the pixels of each photo in a zip file whose name holds `part`."""
    archive = zipfile.ZipFile(path)
    for name in archive.namelist():
        if part in name and name.endswith(".webp"):
            yield name, read_image(archive.read(name)).rgb


def house_photos(data: Path) -> list[Pixels]:
    """They show no face, and no model has learned from them."""
    return [image for _, image in photos(data / "scenes/train.zip", "houses/")]


class PosedPhoto(NamedTuple):
    image: Pixels
    tilt: int
    """Degrees upwards, at which the person was asked to look."""
    pan: int


def pointing04(data: Path, max_tilt: int) -> Iterator[PosedPhoto]:
    for name, image in photos(data / "pointing04/images.zip"):
        tilt, pan = map(int, re.findall(r"[+-]\d+", name))
        if abs(tilt) <= max_tilt:
            yield PosedPhoto(image, tilt, pan)


def aflw21(data: Path) -> tuple[Labels, dict[str, Floats]]:
    """All of AFLW's crops with their 21 points, and the other columns of their table."""
    table, archive = dict(np.load(data / "aflw/labels.npz")), zipfile.Path(data / "aflw/images.zip")
    names = table["image"].tolist()
    images, boxes = [archive / name for name in names], [CENTRAL_SQUARE] * len(names)
    labels = Labels.of(
        images, table["points21"], boxes, places=names, groups=table["photo"].tolist()
    )
    return labels, table


def in_memory(labels: Labels) -> Labels:
    """With the photos decoded."""
    images = {face: pixels for pixels, faces in labels.photos() for face in faces}
    return replace(labels, images=[images[face] for face in range(len(labels))])


def yaws_of(aflw2000_labels: Labels) -> Floats:
    _pitches, yaws, _rolls = aflw2000_labels.angles.T
    return yaws


class TestFaces(NamedTuple):
    """AFLW2000-3D's n faces. The last three fields were labelled by people, and have gaps."""

    images: list[Pixels]
    truth: Floats
    """(n,68,2), fixed on the head."""
    yaws: Floats
    points21: Floats
    points68: Floats
    states: Integers
    """(n,68)"""

    @property
    def boxes(self) -> Floats:
        return tight_boxes(self.truth)

    def take(self, chosen: Integers) -> "TestFaces":
        arrays = {name: field[chosen] for name, field in self._asdict().items() if name != "images"}
        return TestFaces(images=[self.images[i] for i in chosen], **arrays)


def aflw2000(data: Path) -> tuple[Labels, TestFaces]:
    labels = in_memory(read_labels(data / "aflw2000/AFLW2000.zip"))
    manual = dict(np.load(data / "aflw2000/manual_labels.npz"))
    rows = {Path(name).stem: i for i, name in enumerate(manual["image"])}
    order = [rows[Path(place).stem] for place in labels.places]
    return labels, TestFaces(
        images=labels.images,
        truth=labels.points,
        yaws=yaws_of(labels),
        points21=manual["points21"][order],
        points68=manual["points68"][order],
        states=manual["state68"][order],
    )
