"""Make a small model of each method in the present format, and note what each one answers.

Run `PYTHONPATH=tests:. python tests/released/make.py` when a new format version is released.
From then on, its files never change.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from photos import PORTRAIT, posed_photos, sample_photo
from PIL import Image
from typer.testing import CliRunner

import pifa
from pifa.cascade.cascade import Cascade
from pifa.cascade.mirror import Mirror
from pifa.cli.app import app
from pifa.detection.detector import Detector
from pifa.geometry.windows import box_centres, box_sides, face_boxes
from pifa.readers.images import read_image
from pifa.storage.archive import FORMAT_VERSION
from pifa.training.asm import classifiers as asm
from pifa.training.cards import model_card
from pifa.training.data.guessing import guess
from pifa.training.features import presets
from pifa.training.networks.cascade import COARSE, FINE
from pifa.training.networks.close_up import train_close_up
from pifa.training.networks.convnet import Conv, Taps
from pifa.training.networks.device import training_device
from pifa.training.networks.face_table import Examples
from pifa.training.networks.layer import train_layer
from pifa.training.networks.loop import Run, Schedule
from recipes.data.scenes import Scene, Squares
from recipes.data.tiles import scene_tiles
from recipes.training.tile_batches import TileBatches
from recipes.training.verifier import train_verifier

BOX = 170, 160, 360, 335
FOLDER = Path(__file__).with_name(f"format{FORMAT_VERSION}")
STEM = Conv(16, kernel=4, stride=4, padding=0)


def shrink_the_plans():
    presets._LAYERS, presets._SITES, presets.PAPER_FERN_LAYERS = presets._LAYERS[1:5:3], 10, 6
    presets.PAPER_MODES, asm._CROPS, asm._STUMPS = 4, (200, 200), 32


def network_with_every_part(images, points):
    """`pifa.train` gives a new network no irises, blendshapes, mirrored look or close-up."""
    teacher, faceless = pifa.Model.load("open"), sample_photo("coffee.png")
    faces = guess(teacher.cascade, images, face_boxes(points)).faces
    cascade = tiny_cascade(Examples(faces, teacher.scheme.mirror, [faceless]), teacher.shape_model)
    detector = replace(teacher.detector, verifier=tiny_verifier(faces, faceless, teacher))
    parents = dict.fromkeys(["shape model", "detector"], teacher.card)
    card = model_card("the labels", len(images), {"method": "network"}, parents)
    return pifa.Model(teacher.scheme, cascade, detector, card)


def tiny_cascade(examples, shape_model):
    convs = STEM, Conv(16, stride=2), Conv(24, stride=2), Conv(32, padding=0)
    run = Run(Schedule(600, 32))
    plan = FINE._replace(convs=convs, view=FINE.view._replace(size=40), taps=Taps(0, 1, 8))
    coarse = train_layer(COARSE._replace(convs=convs), examples, shape_model, run)
    fine = train_layer(plan, examples, shape_model, run)
    close_up = train_close_up(fine, 64, examples, shape_model, Run(Schedule(100, 32)))
    fine = replace(fine, mirror=Mirror.of(shape_model, examples.mirror), close_up=close_up)
    return Cascade(shape_model, (coarse, fine))


def tiny_verifier(faces, faceless, teacher):
    none, level = Squares.none(), np.zeros(1)
    scenes = [Scene.of(faceless, none, none)]
    for image, box in zip(faces.images, faces.boxes[:, None], strict=True):
        scenes.append(
            Scene.of(image, Squares(box_centres(box), box_sides(box), level, level), none)
        )
    first_stage = teacher.detector.network
    tiles = scene_tiles(Detector(first_stage, 0.03), scenes)
    batches = TileBatches(tiles, 32, 2.0, teacher.shape_model, training_device())
    convs = STEM, Conv(24, stride=2), Conv(32, kernel=4, padding=0)
    return train_verifier(batches, convs, Run(Schedule(400, 32, rate=0.01)), first_stage)


def answer_of(model):
    (face,) = pifa.Aligner(model)(PORTRAIT, [BOX])
    found = model.detector(read_image(Image.open(PORTRAIT).rotate(40)), min_face=80)
    candidate = {"box": found.boxes[0].tolist(), "roll": found.hints["roll"][0].tolist()}
    return {"method": model.method, "box": BOX, "face": face.to_dict(), "candidate": candidate}


def main():
    shrink_the_plans()
    FOLDER.mkdir()
    images, points = posed_photos(24, seed=1, model="open")
    few = images, points[:, [36, 39, 45, 30, 48, 54, 19]]
    models = {
        "linear": pifa.train((images, points), "linear"),
        "fern": pifa.train(few, "fern"),
        "paper_fern": pifa.train((images, points), "fern", preset="paper"),
        "asm": pifa.train((images, points), "asm"),
        "network": network_with_every_part(images, points),
    }
    answers = {}
    for name, model in models.items():
        model.save(FOLDER / f"{name}.pifa")
        answers[name] = answer_of(model)
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: round(float(text), 3))
    (FOLDER / "answers.json").write_text(json.dumps(rounded, separators=(",", ":")) + "\n")

    aligner = pifa.Aligner("open")
    with tempfile.TemporaryDirectory() as scratch:
        np.save(heads := f"{scratch}/heads.npy", [aligner(image)[0].shape for image in images])
        arguments = ["shape-model", heads, "--modes", "8", "-o", str(FOLDER / "shape.pifa")]
        assert CliRunner().invoke(app, arguments).exit_code == 0


if __name__ == "__main__":
    main()
