"""The parts of the recipes that need none of their data sets."""

import importlib
import pkgutil

import numpy as np
import pytest
import torch

import recipes
from pifa.detection.detector import STRIDE, Detector
from pifa.detection.overlap import FURTHER_COLUMNS, SCORE
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.training.data.guessing import guess
from pifa.training.networks.convnet import Conv
from pifa.training.networks.dice import Dice
from pifa.training.networks.face_table import Examples
from pifa.training.networks.loop import Run, Schedule
from recipes.data.scenes import Scene, Squares, find_mistakes
from recipes.data.tiles import scene_tiles
from recipes.training.detector import cell_centres, cell_targets, train_detector
from recipes.training.portraits import Portraits
from recipes.training.scene_batches import SIZE, SceneBatches
from recipes.training.scene_table import SceneTable
from recipes.training.stages import Stages, stage
from recipes.training.tile_batches import TileBatches
from recipes.training.verifier import train_verifier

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


def tile_batches_of(face, shape_model, detector, empty_photo):
    """Of the face, and of whatever the detector comes nearest to proposing in an empty photo."""
    square = Squares(box_centres(face.boxes), box_sides(face.boxes), np.zeros(1), np.zeros(1))
    none = Squares.none()
    scenes = [Scene.of(face.images[0], square, none), Scene.of(empty_photo, none, none)]
    tiles = scene_tiles(Detector(detector.network, 0.03), scenes)
    assert tiles.is_face.sum() == 1 and len(tiles.images) > 5
    return TileBatches(tiles, 32, 2.0, shape_model, CPU)


def test_a_verifier_learns_to_move_a_square_onto_its_face(
    aligner, face, shape_model, portrait, faceless_photos
):
    detector = aligner.model.detector
    batches = tile_batches_of(face, shape_model, detector, faceless_photos[0])
    convs = Conv(16, 4, 4, 0), Conv(24, stride=2), Conv(32, kernel=4, padding=0)
    verifier = train_verifier(batches, convs, Run(Schedule(200, 32, rate=0.01)), detector.network)
    (x, y), side = box_centres(face.boxes[0]), box_sides(face.boxes[0])
    squares = np.zeros((2, FURTHER_COLUMNS + detector.outputs.length))
    squares[:, :FURTHER_COLUMNS] = (x + side / 10, y - side / 10, side, 0.5), (20, 20, 30, 0.5)
    on_face, in_corner = verifier(Picture.of(portrait), squares, detector.outputs)
    np.testing.assert_allclose(on_face[:2], (x, y), atol=side / 18)
    assert on_face[SCORE] > 0.7 > 0.5 > in_corner[SCORE]


def test_a_reduced_scene_keeps_its_faces_in_place():
    image = np.zeros((200, 400, 3), np.uint8)
    image[40:80, 300:340] = 255
    square = Squares.of(np.array([[299.5, 39.5, 339.5, 79.5]]))
    small = Scene.of(image, square, Squares.none())._replace(weight=3).reduced(100)
    rows, columns = np.nonzero(small.decode()[..., 0] > 128)
    np.testing.assert_allclose(small.faces.centres, [[columns.mean(), rows.mean()]])
    assert (small.faces.sides[0], small.weight) == (10, 3)
