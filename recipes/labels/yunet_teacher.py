"""Whole photos for the detector, model-labelled by YuNet."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.geometry.windows import box_centres, box_sides, make_windows, tight_boxes
from pifa.readers.images import read_image
from pifa.training.data.augment import crop_of, paste
from pifa.training.data.faces import Faces
from pifa.training.data.starts import non_face_tile
from recipes.labels.fitted import read_zipped
from recipes.training.scene_batches import Scene

LONGEST_SIDE = 448
DOUBTFUL, SURE, SURE_AMONG_ANIMALS = 0.4, 0.7, 0.87
ANIMALS = ("n01", "n020", "n021", "n022", "n023", "n024", "n025", "n026")  # WordNet's ranges
FOLDERS = {  # and the share of each that is used, as one in so many
    "imagen/imagen": 1,
    "Face-alignement/afw/afw": 1,
    "Face-alignement/helen/trainset": 1,
    "deepl18_project/MTFL/lfw_5590": 5,
    "deepl18_project/MTFL/net_7876": 3,
}


def photos(data: Path, more: Path) -> Iterator[tuple[str, Pixels]]:
    for path, step in ((data / "scenes/train.zip", 1), (data / "london/images.zip", 3)):
        archive = zipfile.ZipFile(path)
        for name in archive.namelist()[::step]:
            if name.endswith(".webp") and not name.startswith("houses/"):
                yield Path(name).name, read_zipped(archive, name)
    for folder, step in FOLDERS.items():
        for path in sorted((more / folder).glob("*.jpg"))[::step]:
            yield path.name, read_image(path).rgb


class Teacher:
    """YuNet, and a linear map from its box and five points to our box and the yaw."""

    def __init__(self, weights: Path, faces: Faces) -> None:
        self.yunet = cv2.FaceDetectorYN.create(str(weights), "", (320, 320), DOUBTFUL)
        rows, targets = [], []
        yaws, boxes = faces.projection.yaw, tight_boxes(faces.points)
        for image, yaw, box in zip(faces.images, yaws, boxes, strict=True):
            found = self.detect(np.pad(image, ((0, 40), (0, 40), (0, 0))))
            if len(found) == 1 and found[0, -1] > 0.78:
                centre, side = self.frame(found)
                rows.append(found[0])
                targets.append(
                    [*(box_centres(box) - centre[0]) / side, *box_sides(box) / side, yaw]
                )
        self.mapping = np.linalg.lstsq(self.features(np.array(rows)), np.array(targets))[0]

    def detect(self, image: Pixels) -> Floats:
        self.yunet.setInputSize(image.shape[1::-1])
        found = self.yunet.detect(np.ascontiguousarray(image[..., ::-1]))[1]
        return np.empty((0, 15)) if found is None else found

    @staticmethod
    def frame(found: Floats) -> tuple[Floats, Floats]:
        return found[:, :2] + found[:, 2:4] / 2, found[:, 2:4].max(axis=1)

    def features(self, found: Floats) -> Floats:
        centres, sides = self.frame(found)
        lengths = np.hstack([found[:, 2:4], found[:, 4:14] - np.tile(centres, 5)])
        return np.column_stack([lengths / sides[:, None], np.ones(len(found))])

    def rows(self, found: Floats) -> Floats:
        """As a `Scene` has them."""
        centres, sides = self.frame(found)
        mapped = self.features(found) @ self.mapping
        return np.column_stack(
            [centres + mapped[:, :2] * sides[:, None], mapped[:, 2] * sides, mapped[:, 3]]
        )

    def label(self, name: str, image: Pixels) -> Scene:
        rows = self.rows(found := self.detect(image))
        if name.startswith(ANIMALS):
            return Scene(image, rows[found[:, -1] >= SURE_AMONG_ANIMALS], rows[:0])
        sure = found[:, -1] >= SURE
        return Scene(image, rows[sure], rows[~sure])


def labelled_scenes(data: Path, more: Path, teacher: Teacher) -> list[Scene]:
    scenes = []
    for name, pixels in photos(data, more):
        image = Image.fromarray(pixels)
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        scenes.append(teacher.label(name, np.asarray(image)))
    return scenes


def backs_of_heads(scenes: list[Scene], count: int, rng: np.random.Generator) -> list[Pixels]:
    """Non-face tiles: real heads and shoulders, with their own hair spread over the face."""
    heads = [
        (scene.image, x, y, side)
        for scene in scenes
        for x, y, side, _ in scene.faces
        if 60 < side < y / 1.1
    ]
    tiles = []
    for image, x, y, side in (heads[i] for i in rng.integers(len(heads), size=count)):
        tile = non_face_tile(image, np.array([x, y]), side, 120)
        crown = [[x + side * rng.uniform(-0.25, 0.25), y - side * rng.uniform(0.9, 1.05)]]
        window = make_windows(
            np.array(crown), side * rng.uniform(0.25, 0.5, 1), rng.uniform(0, 360)
        )
        blob = np.r_[0, rng.uniform(-0.2, -0.05), rng.uniform(0.38, 0.5), rng.uniform(0.48, 0.6), 0]
        paste(tile, crop_of(image, window[0], len(tile)), 0, 0, blob, 0.2)
        tiles.append(tile)
    return tiles
