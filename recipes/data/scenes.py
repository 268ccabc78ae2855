"""Whole photos with their faces marked, which the detector learns from, and non-faces from them."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels, Rows
from pifa.geometry.windows import box_centres, box_sides, make_windows, tight_boxes
from pifa.readers.images import read_image
from pifa.training.data.augment import crop_of
from pifa.training.data.blobs import Blob
from pifa.training.data.cutting import non_face_tile
from pifa.training.data.faces import Faces
from recipes.data.datasets import read_zipped

# Each source of photos, and one in how many of them is used.
_ARCHIVES = {"scenes/train.zip": 1, "london/images.zip": 3}
_FOLDERS = {
    "imagen/imagen": 1,
    "Face-alignement/afw/afw": 1,
    "Face-alignement/helen/trainset": 1,
    "deepl18_project/MTFL/lfw_5590": 5,
    "deepl18_project/MTFL/net_7876": 3,
}
HELD_OUT_FOLDER = "houses/"
"""The part of `scenes/train.zip` that false faces are counted on, and that is never learned."""

# The back of a head needs a face of so many pixels, with so many of its sides above its centre.
_SMALLEST_HEAD, _ROOM_FOR_HAIR = 60, 1.1
_HEAD_TILE = 120  # pixels


@dataclass(frozen=True)
class Squares:
    """The squares round n faces' landmarks, in pixels. Indexing picks faces."""

    centres: Floats
    """(n,2)"""
    sides: Floats
    yaws: Floats
    """Degrees."""

    @staticmethod
    def none() -> "Squares":
        return Squares(np.empty((0, 2)), np.empty(0), np.empty(0))

    @staticmethod
    def one(centre: Floats, side: float, yaw: float = 0.0) -> "Squares":
        return Squares(np.array([centre]), np.array([side]), np.array([yaw]))

    @staticmethod
    def concatenate(parts: Sequence["Squares"]) -> "Squares":
        return Squares(
            centres=np.concatenate([part.centres for part in parts]),
            sides=np.concatenate([part.sides for part in parts]),
            yaws=np.concatenate([part.yaws for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.sides)

    def __getitem__(self, faces: Rows) -> "Squares":
        return Squares(self.centres[faces], self.sides[faces], self.yaws[faces])


class Scene(NamedTuple):
    image: Pixels
    faces: Squares
    doubtful: Squares
    """Possible faces. A detector is neither taught to find them, nor to pass them over."""


class Mistake(NamedTuple):
    """Where an earlier detector saw a face that is not there."""

    scene: int
    centre: Floats
    side: float


def scene_photos(data: Path, photos: Path) -> Iterator[tuple[str, Pixels]]:
    """The file name and the pixels of each photo that `default`'s detector learns from."""
    for path, step in _ARCHIVES.items():
        archive = zipfile.ZipFile(data / path)
        for name in archive.namelist()[::step]:
            if name.endswith(".webp") and not name.startswith(HELD_OUT_FOLDER):
                yield Path(name).name, read_zipped(archive, name)
    for folder, step in _FOLDERS.items():
        for file in sorted((photos / folder).glob("*.jpg"))[::step]:
            yield file.name, read_image(file).rgb


def portraits_of(faces: Faces) -> list[Scene]:
    """Each face's small image, as a scene of that one face."""
    boxes = tight_boxes(faces.points)
    squares = Squares(box_centres(boxes), box_sides(boxes), faces.projection.yaw)
    return [
        Scene(image, squares[i : i + 1], Squares.none()) for i, image in enumerate(faces.images)
    ]


def mistake_tiles(scenes: list[Scene], mistakes: list[Mistake], largest: int) -> list[Pixels]:
    """A non-face tile round each mistake, of no more than `largest` pixels a side."""
    return [
        non_face_tile(scenes[mistake.scene].image, mistake.centre, mistake.side, largest)
        for mistake in mistakes
    ]


def backs_of_heads(scenes: list[Scene], count: int, rng: np.random.Generator) -> list[Pixels]:
    """Non-face tiles: real heads and shoulders, with their hair spread over the face."""
    heads = [
        (scene.image, centre, side)
        for scene in scenes
        for centre, side in zip(scene.faces.centres, scene.faces.sides, strict=True)
        if _SMALLEST_HEAD < side < centre[1] / _ROOM_FOR_HAIR
    ]
    return [_back_of_head(*heads[i], rng) for i in rng.integers(len(heads), size=count)]


def _back_of_head(image: Pixels, centre: Floats, side: float, rng: np.random.Generator) -> Pixels:
    """The ranges here were set by eye, in sides of the face and then of the tile."""
    tile = non_face_tile(image, centre, side, _HEAD_TILE)
    crown = centre + side * np.array([rng.uniform(-0.25, 0.25), -rng.uniform(0.9, 1.05)])
    (on_hair,) = make_windows(crown[None], side * rng.uniform(0.25, 0.5, 1), rng.uniform(0, 360))
    over_face = Blob(
        x=0,
        y=rng.uniform(-0.2, -0.05),
        half_width=rng.uniform(0.38, 0.5),
        half_height=rng.uniform(0.48, 0.6),
    )
    over_face.paste(tile, crop_of(image, on_hair, len(tile)), feather=0.2)
    return tile
