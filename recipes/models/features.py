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
from pifa.training.data.augment import crop_of, paste, random_patch
from pifa.training.data.faces import Faces
from pifa.training.data.matching import Layout
from pifa.training.data.starts import non_face_tile
from pifa.training.features.presets import train_features
from recipes.labels.fitted import labelled_faces, read_zipped
from recipes.training.stages import measured

AFLW_SIDE, CANVAS = 120, 168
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
    return [read_zipped(archive, name) for name in names if not name.startswith("houses/")]


def mistakes(model: Model, photos: list[Pixels]) -> list[Pixels]:
    """Tiles round what the detector comes nearest to taking for faces."""
    detector, tiles = replace(model.detector, threshold=0.08), []
    for photo in photos:
        boxes = detector(Picture.of(photo), 36).boxes
        for centre, side in zip(box_centres(boxes), box_sides(boxes), strict=True):
            tiles.append(non_face_tile(photo, centre, side, AFLW_SIDE))
    return tiles


def in_surroundings(faces: Faces, photos: list[Pixels], rng: np.random.Generator) -> Faces:
    """AFLW's crops on backgrounds, with uneven edges: their own would tell where the face is."""
    images, shifts = list(faces.images), np.zeros((len(faces.images), 2))
    for i, image in enumerate(faces.images):
        if image.shape[:2] == (AFLW_SIDE, AFLW_SIDE):
            images[i], margin = random_patch(photos, CANVAS, rng), (CANVAS - AFLW_SIDE) // 2
            wider = crop_of(image, np.array([(AFLW_SIDE - 1) / 2] * 2 + [CANVAS, 0]), CANVAS)
            blob = np.r_[rng.uniform(-0.04, 0.04, 2), rng.uniform(0.38, 0.5, 2), rng.uniform(0, 3)]
            paste(images[i], wider, 0, 0, blob, 0.15)
            shifts[i] = margin
    projection = faces.projection.shifted(shifts)
    contour = faces.contour_points + shifts[:, None]
    return faces._replace(images=images, projection=projection, contour_points=contour)


def make(method: str, data: Path, work: Path) -> Model:
    default, photos = Model.load("default"), faceless_photos(data)
    shape_model, faces, held = labelled_faces(data, default.shape_model, default.scheme)
    learned = in_surroundings(faces.take(np.flatnonzero(~held)), photos, np.random.default_rng(0))
    layout, non_faces = Layout(default.scheme, shape_model), mistakes(default, photos)
    checkpoint = checkpoint_files(work, layout, learned)(method)
    validation = faces.take(np.flatnonzero(held))
    del faces, photos
    with training_progress() as progress:
        if method == "asm":
            core = train_asm(layout, learned, non_faces, 0, checkpoint, progress)
        else:
            core = train_features(
                method, "best", layout, learned, validation, non_faces, 0, checkpoint, progress
            )
    checkpoint.unlink(missing_ok=True)
    card = default.card | {
        "summary": SUMMARIES[method],
        "command": f"python -m recipes.models.features {method} DATA WORK",
        "notes": [*default.card["notes"], NOTE],
    }
    detector = default.detector.for_new_aligner(0.25)  # their scores need the stricter bar
    return measured(Model(default.scheme, core, detector, card), data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=SUMMARIES)
    parser.add_argument("data", type=Path, help="the labelled data sets")
    parser.add_argument("work", type=Path, help="where the checkpoint and the model are written")
    method, data, work = vars(parser.parse_args()).values()
    work.mkdir(parents=True, exist_ok=True)
    make(method, data, work).save(work / f"{method}.pifa")


if __name__ == "__main__":
    main()
