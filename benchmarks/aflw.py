"""AFLW's crops with their 21 points, as the PIFA paper uses them."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pifa.arrays import Floats
from pifa.labels import Labels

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
