"""AFLW's crops with their 21 points, as the PIFA paper uses them, and AFLW2000's faces."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.readers.labels import read_labels
from pifa.readers.labels.labels import Labels

CENTRAL_SQUARE = 17.1, 17.1, 101.9, 101.9  # stands in for AFLW's own boxes
PAPER_TRAIN, PAPER_TEST = 1, 2


def aflw21(data: Path) -> tuple[Labels, dict[str, Floats]]:
    """All the faces, and the other columns of their table."""
    table, archive = dict(np.load(data / "aflw/labels.npz")), zipfile.Path(data / "aflw/images.zip")
    names = table["image"].tolist()
    images, boxes = [archive / name for name in names], [CENTRAL_SQUARE] * len(names)
    return Labels.of(
        images, table["points21"], boxes, places=names, groups=table["photo"].tolist()
    ), table


def in_memory(labels: Labels) -> Labels:
    """With the photos decoded."""
    images = {face: pixels for pixels, faces in labels.photos() for face in faces}
    return replace(labels, images=[images[face] for face in range(len(labels))])


class TestFaces(NamedTuple):
    images: list[Pixels]
    truth: Floats
    """(n,68,2), fixed on the head."""
    yaws: Floats
    points21: Floats
    """Like the next two, labelled by people, with NaN where they did not."""
    points68: Floats
    states: Integers
    """(n,68): 2 seen, 1 covered, 0 turned away, -1 not known."""

    def take(self, chosen: Integers) -> "TestFaces":
        return TestFaces([self.images[i] for i in chosen], *(own[chosen] for own in self[1:]))


def aflw2000(data: Path) -> tuple[Labels, TestFaces]:
    labels = in_memory(read_labels(data / "aflw2000/AFLW2000.zip"))
    manual = dict(np.load(data / "aflw2000/manual_labels.npz"))
    rows = {Path(name).stem: i for i, name in enumerate(manual["image"])}
    order = [rows[Path(place).stem] for place in labels.places]
    own = (manual[name][order] for name in ("points21", "points68", "state68"))
    return labels, TestFaces(labels.images, labels.points, labels.angles[:, 1], *own)
