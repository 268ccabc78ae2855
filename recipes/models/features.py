"""Make the `linear`, `fern` or `asm` model. docs/recipes.md says what the data folder must hold."""

import argparse
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pifa import Model
from pifa.arrays import Pixels
from pifa.cli.messages import training_progress
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.training.asm.views import train_asm
from pifa.training.checkpoints import checkpoint_files
from pifa.training.data.cutting import non_face_tile
from pifa.training.data.faces import Faces
from pifa.training.data.patches import crop_of, random_patch
from pifa.training.data.training_set import PlacedScheme, TrainingSet
from pifa.training.features.presets import train_features
from recipes.data.blobs import Blob
from recipes.data.datasets import AFLW_SIDE, read_zipped
from recipes.data.scenes import HELD_OUT_FOLDER
from recipes.labels.fitted import labelled_faces
from recipes.training.stages import with_figures

THRESHOLD = 0.25  # these methods reject fewer non-faces than a network, so it is above default's
NEAR_MISS_THRESHOLD, NEAR_MISS_MIN_FACE = 0.08, 36
CANVAS = 168  # pixels
NOTE = (
    "The uses above are those in default, whose detector and shape model it has. Its own aligner "
    "learns from AFLW, MERL-RAV and 300-W, with OSIE and ImageNet as backgrounds and non-faces."
)
SUMMARIES = {
    "linear": "PIFA's linear regressors on HOG features, for any pose up to a full profile.",
    "fern": "PIFA's ferns, on differences of HOG features, for any pose up to a full profile.",
    "asm": "A multi-view active shape model with 3D view estimation, up to a full profile.",
}


def faceless_photos(data: Path) -> list[Pixels]:
    archive = zipfile.ZipFile(data / "scenes/train.zip")
    boxes = json.loads(archive.read("boxes.json"))
    names = [name for name in archive.namelist() if name.endswith(".webp") and not boxes.get(name)]
    return [read_zipped(archive, name) for name in names if not name.startswith(HELD_OUT_FOLDER)]


def near_misses(model: Model, photos: list[Pixels]) -> list[Pixels]:
    """Tiles round what the detector comes nearest to taking for faces."""
    detector, tiles = replace(model.detector, threshold=NEAR_MISS_THRESHOLD), []
    for photo in photos:
        boxes = detector(Picture.of(photo), NEAR_MISS_MIN_FACE).boxes
        for centre, side in zip(box_centres(boxes), box_sides(boxes), strict=True):
            tiles.append(non_face_tile(photo, centre, side, AFLW_SIDE))
    return tiles


def in_surroundings(faces: Faces, photos: list[Pixels], rng: np.random.Generator) -> Faces:
    """Blend AFLW's crops into backgrounds, as their straight edges would tell where the face is."""
    images, shifts = list(faces.images), np.zeros((len(faces.images), 2))
    middle = (AFLW_SIDE - 1) / 2
    for i, image in enumerate(faces.images):
        if image.shape[:2] != (AFLW_SIDE, AFLW_SIDE):
            continue
        images[i], shifts[i] = random_patch(photos, CANVAS, rng), (CANVAS - AFLW_SIDE) // 2
        padded = crop_of(image, np.array([middle, middle, CANVAS, 0]), CANVAS)
        # The blob is nearly centred, at any angle, and always a little larger than the face.
        (x, y), (half_width, half_height) = rng.uniform(-0.04, 0.04, 2), rng.uniform(0.38, 0.5, 2)
        blob = Blob(x, y, half_width, half_height, angle=rng.uniform(0, 3))
        blob.paste(images[i], padded, feather=0.15)
    contour = faces.contour_points + shifts[:, None]
    return faces._replace(
        images=images, projection=faces.projection.shifted(shifts), contour_points=contour
    )


def training_set(default: Model, data: Path) -> TrainingSet:
    photos = faceless_photos(data)
    labels = labelled_faces(data, default.shape_model, default.scheme)
    return TrainingSet(
        placed=PlacedScheme(default.scheme, labels.shape_model),
        faces=in_surroundings(labels.training, photos, np.random.default_rng(0)),
        validation=labels.validation,
        non_faces=near_misses(default, photos),
    )


def make(method: str, data: Path, work: Path) -> Model:
    """A model with `default`'s shape model and detector."""
    default, seed = Model.load("default"), 0
    learned_from = training_set(default, data)
    checkpoint = checkpoint_files(work, learned_from)(method)
    with training_progress() as progress:
        if method == "asm":
            core = train_asm(learned_from, seed, checkpoint, progress)
        else:
            core = train_features(method, "best", learned_from, seed, checkpoint, progress)
    checkpoint.unlink(missing_ok=True)
    card = default.card | {
        "summary": SUMMARIES[method],
        "command": f"python -m recipes.models.features {method} DATA WORK",
        "notes": [*default.card["notes"], NOTE],
    }
    return Model(default.scheme, core, default.detector.for_new_aligner(THRESHOLD), card)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=SUMMARIES)
    parser.add_argument("data", type=Path, help="the labelled data sets")
    parser.add_argument("work", type=Path, help="where the checkpoint and the model are written")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    model = make(arguments.method, arguments.data, arguments.work)
    with_figures(model, arguments.data).save(arguments.work / f"{arguments.method}.pifa")


if __name__ == "__main__":
    main()
