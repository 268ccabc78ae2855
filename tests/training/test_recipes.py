"""The parts of the recipes that need none of their data sets."""

import importlib
import pkgutil
from dataclasses import replace

import numpy as np
import pytest

import recipes
from pifa.detection.detector import ALL_OUTPUTS, STRIDE, Detector
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.training.networks.convnet import Conv
from pifa.training.networks.loop import Schedule
from recipes.data.scenes import Scene, Squares
from recipes.training.detector import find_mistakes, train_detector
from recipes.training.scene_batches import SceneBatches
from recipes.training.stages import Stages, stage

MODULES = [module.name for module in pkgutil.walk_packages(recipes.__path__, "recipes.")]


@pytest.mark.parametrize("name", MODULES)
def test_every_module_imports_and_says_what_it_is_for(name):
    assert importlib.import_module(name).__doc__


def test_a_stage_is_made_once_and_then_read_from_the_work_folder(tmp_path):
    made = []

    class Recipe(Stages):
        @stage
        def answer(self):
            made.append(1)
            return [42]

        def model(self):
            return self.answer

    assert [Recipe(tmp_path, tmp_path, tmp_path).model() for _ in range(2)] == [[42], [42]]
    assert made == [1]


def test_a_detectors_targets_point_at_the_face(rng):
    rows, columns = np.indices((300, 300))
    spot = np.dstack([255 * (np.hypot(columns - 140, rows - 170) < 12)] * 3).astype(np.uint8)
    scene = Scene(spot, Squares.one((140.0, 170.0), 60.0), Squares.none())
    portrait = Scene(spot[130:210, 100:180].copy(), Squares.one((40.0, 40.0), 60.0), Squares.none())
    batch = SceneBatches([scene], [portrait], []).draw(40, rng)
    targets = ALL_OUTPUTS.split(batch.targets)
    crop, row, column = np.nonzero(targets["score"] == 1)
    centres = STRIDE * (np.column_stack([column, row]) + 0.5 + targets["offset"][crop, row, column])
    x, y = centres.astype(int).clip(0, batch.crops.shape[1] - 1).T
    green = batch.crops[..., 1]
    is_on_spot = green[crop, y, x] > np.median(green, axis=(1, 2))[crop]
    assert len(crop) > 40 and is_on_spot.mean() > 0.8


def test_a_detector_overfits_a_tiny_set(aligner, portrait, faceless_photos):
    box, none = aligner(portrait)[0].box, Squares.none()
    face = Squares.one(box_centres(box), box_sides(box))
    scenes = [Scene(portrait, face, none), Scene(faceless_photos[0], none, none)]
    in_crop = replace(face, centres=face.centres - (130, 110))
    head = Scene(portrait[110:380, 130:400].copy(), in_crop, none)
    convs = Conv(16, 4, 4, 0), Conv(24, stride=2), Conv(24)
    network = train_detector(SceneBatches(scenes, [head], []), convs, Schedule(250, 8, rate=0.01))
    found = Detector(network, 0.3)(Picture.of(portrait), min_face=80)
    np.testing.assert_allclose(found.boxes[0], box, atol=45)
    assert find_mistakes(Detector(network, 0.3), [Scene(portrait, none, none)], min_face=80)
