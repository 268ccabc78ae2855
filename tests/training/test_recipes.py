"""The parts of the recipes that need none of their data sets."""

import importlib
import pkgutil

import numpy as np
import pytest
import torch

import recipes
from pifa.detection.detector import STRIDE, Detector
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.training.data.guessing import guess
from pifa.training.networks.convnet import Conv
from pifa.training.networks.dice import Dice
from pifa.training.networks.face_table import Examples
from pifa.training.networks.loop import Run, Schedule
from recipes.data.scenes import Scene, Squares, find_mistakes
from recipes.training.detector import cell_centres, cell_targets, train_detector
from recipes.training.portraits import Portraits
from recipes.training.scene_batches import SIZE, SceneBatches
from recipes.training.scene_table import SceneTable
from recipes.training.stages import Stages, stage

CPU = torch.device("cpu")
MODULES = [module.name for module in pkgutil.walk_packages(recipes.__path__, "recipes.")]


@pytest.mark.parametrize("name", MODULES)
def test_every_module_imports_and_says_what_it_is_for(name):
    assert importlib.import_module(name).__doc__


def test_a_stage_is_made_once_and_then_read_from_the_work_folder(tmp_path):
    made = []

    class Recipe(Stages):
        name = "toy"

        @stage
        def answer(self):
            made.append(1)
            return [42]

        def models(self):
            return self.answer

    assert [Recipe(tmp_path, tmp_path, tmp_path).models() for _ in range(2)] == [[42], [42]]
    assert made == [1]


@pytest.fixture
def face(aligner, portrait):
    return guess(aligner.model.cascade, [portrait], aligner(portrait)[0].box[None]).faces


def batches_of(face, shape_model, empty_photo):
    """Of the face's photo and an empty one, with that face blended in."""
    square = Squares(box_centres(face.boxes), box_sides(face.boxes), np.zeros(1), np.zeros(1))
    none = Squares.none()
    scenes = [Scene.of(face.images[0], square, none), Scene.of(empty_photo, none, none)]
    portraits = Portraits(Examples(face, None, [empty_photo[:96, :96]]), shape_model, count=1)
    return SceneBatches(SceneTable(scenes, CPU), portraits, mistakes=[])


def test_a_detectors_targets_point_at_the_face_and_tell_its_roll(face, shape_model):
    """The face is white above its middle, and all else is black."""
    (x, y), side = box_centres(face.boxes[0]).astype(int), int(box_sides(face.boxes[0]))
    black = np.zeros_like(face.images[0])
    marked = black.copy()
    marked[y - side // 2 : y, x - side // 2 : x + side // 2] = 255
    batch = batches_of(face._replace(images=[marked]), shape_model, black).draw(60, Dice(CPU, 0))
    cells = cell_centres(CPU)
    targets = cell_targets(batch.marks, cells)
    crop, cell = targets.is_face.nonzero().unbind(1)
    wanted = {name: values[crop, cell] for name, values in targets.values.items()}
    upwards = wanted["roll"].flip(1) * torch.tensor([1, -1]) * 6 * wanted["log_side"].exp()[:, None]

    def brightness(shifts):
        places = cells[cell] + STRIDE * wanted["offset"] + shifts
        columns, rows = places.long().clamp(0, SIZE - 1).unbind(1)
        return batch.crops[crop, :, rows, columns].sum(1)

    is_right = brightness(upwards) > 2 * brightness(-upwards)
    is_turned = wanted["roll"][:, 0] < 0.5
    assert is_right.float().mean() > 0.8 and is_right[is_turned].float().mean() > 0.8


def test_a_detector_overfits_a_tiny_set(face, shape_model, portrait, faceless_photos):
    batches = batches_of(face, shape_model, faceless_photos[0])
    convs = Conv(16, 4, 4, 0), Conv(24, stride=2), Conv(24)
    detector = Detector(train_detector(batches, convs, Run(Schedule(200, 6, rate=0.01))), 0.3)
    found = detector(Picture.of(portrait), min_face=80)
    np.testing.assert_allclose(found.boxes[0], face.boxes[0], atol=45)
    assert find_mistakes(detector, [Scene.of(portrait, Squares.none(), Squares.none())], 80)
