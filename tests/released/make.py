"""Make a small model of each method in the present format, and note what each one answers.

Run `PYTHONPATH=tests python tests/released/make.py` when a new format version is released. From
then on, its files never change.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from photos import PORTRAIT, posed_photos
from typer.testing import CliRunner

import pifa
from pifa.cli.app import app
from pifa.storage.archive import FORMAT_VERSION
from pifa.training.asm import classifiers as asm
from pifa.training.features import presets
from pifa.training.networks import cascade as networks
from pifa.training.networks.convnet import Conv, Taps

BOX = 170, 160, 360, 335
FOLDER = Path(__file__).with_name(f"format{FORMAT_VERSION}")


def shrink_the_plans():
    presets._LAYERS, presets._SITES, presets.PAPER_FERN_LAYERS = presets._LAYERS[1:5:3], 10, 6
    presets.PAPER_MODES, asm._CROPS, asm._STUMPS = 4, (200, 200), 32
    stem = Conv(16, kernel=4, stride=4, padding=0)
    convs = stem, Conv(16, stride=2), Conv(24, stride=2), Conv(32, padding=0)
    networks.COARSE = networks.COARSE._replace(convs=convs)
    networks.FINE = networks.FINE._replace(
        convs=convs, view=networks.FINE.view._replace(size=40), taps=Taps(0, 1, 8)
    )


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
        "network": pifa.train((images, points), "network", steps=800),
    }
    answers = {}
    for name, model in models.items():
        model.save(FOLDER / f"{name}.pifa")
        (face,) = pifa.Aligner(model)(PORTRAIT, [BOX])
        answers[name] = {"method": model.method, "box": BOX, "face": face.to_dict()}
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: round(float(text), 3))
    (FOLDER / "answers.json").write_text(json.dumps(rounded, separators=(",", ":")) + "\n")

    aligner = pifa.Aligner("open")
    with tempfile.TemporaryDirectory() as scratch:
        np.save(heads := f"{scratch}/heads.npy", [aligner(image)[0].shape for image in images])
        arguments = ["shape-model", heads, "--modes", "8", "-o", str(FOLDER / "shape.pifa")]
        assert CliRunner().invoke(app, arguments).exit_code == 0


if __name__ == "__main__":
    main()
