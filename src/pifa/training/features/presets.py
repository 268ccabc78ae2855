"""The plans of linear and fern cascades: the PIFA paper's, and our best."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Integers
from pifa.cascade.cascade import Cascade
from pifa.cascade.ferns import ZONES
from pifa.cascade.hog import Hog
from pifa.cascade.probes import Probes
from pifa.geometry.scheme import BUILT_IN_COUNT
from pifa.geometry.shape_model import ShapeModel, farthest_points
from pifa.geometry.windows import box_centres, box_sides, face_boxes
from pifa.outputs import LAYER_OUTPUTS, POSE, Outputs
from pifa.training.data.training_set import PlacedScheme, TrainingSet
from pifa.training.features.boosting import Boosting, grid_zones
from pifa.training.features.coupled import Plan, Step, Trainer
from pifa.training.features.problem import Learner
from pifa.training.features.ridge import Ridge
from pifa.training.features.run import run_trainer
from pifa.training.progress import Progress

_CELL = 6  # pixels across a HOG cell
_MIN_STARTS, _MAX_STARTS = 3, 40  # for each face

# What the paper states.
PAPER_MODES, PAPER_LINEAR_LAYERS, PAPER_STRENGTH, PAPER_FERN_LAYERS = 30, 10, 120.0, 150
# What it leaves open. From the first layer to the last, features look at ever finer detail.
_PAPER_FACE_SIDES, _PAPER_SCORE_FACE_SIDE = (26, 80), 48  # pixels
_PAPER_PROBES, _PAPER_PROBE_DISTANCES = 400, (30, 7)  # the latter in mm from their landmark
_PAPER_SAMPLES, _PAPER_ROUGHNESS = 24_000, 0.6


class _Layer(NamedTuple):
    face_side: int
    """Pixels. Cells keep their size in pixels, so on a larger face they see finer detail."""
    modes: int
    """How many it moves. The shape can be told only once the pose is nearly right."""


_LAYERS = (
    _Layer(24, 0), _Layer(28, 0), _Layer(34, 8), _Layer(42, 16),
    _Layer(52, 24), _Layer(62, 32), _Layer(72, 32), _Layer(72, 32),
)  # fmt: skip
_LAST_FACE_SIDE = 80
_SAMPLES = 30_000  # starts in all, which bounds the time and the memory
_SITES = 44  # points whose surroundings are described, spread evenly over the face
_HIDDEN_BELOW = -0.3  # a point just past the outline still shows where the outline is
_VIEWS, _FACES_FOR_VIEWS = 3, 2000  # with enough faces, each range of yaw gets its own matrix
_FERNS, _LAST_FERNS, _FERN_RATE = 40, 20, 0.25
# The last layer's size grows with the square of the landmarks, so with many it has one view.
# With few, it also describes the other layers' sites, as a few points cannot tell a face's score.
_FEW_LANDMARKS, _MANY_LANDMARKS = 20, 40


def paper_plan(method: str, model: ShapeModel, faces: int, seed: int) -> Plan:
    """Each layer is two regressors, for the pose and then the shape, on the landmarks alone."""
    sites, steps, rng = np.arange(model.landmarks), [], np.random.default_rng(seed)
    halves = _outputs(model, *POSE), _outputs(model, modes=PAPER_MODES)
    ridge = Ridge(views=1, strength=PAPER_STRENGTH)

    def hog(face_side: int) -> Hog:
        return _hog(model, sites, face_side, hidden_below=0.0, with_state=False)

    if method == "linear":
        for face_side in np.geomspace(*_PAPER_FACE_SIDES, PAPER_LINEAR_LAYERS):
            steps += [Step(hog(round(face_side)), ridge, half) for half in halves]
    else:
        boosting = Boosting(grid_zones(model.mean[: model.tracked], sites))
        for distance in np.geomspace(*_PAPER_PROBE_DISTANCES, PAPER_FERN_LAYERS):
            for half in halves:
                offsets = rng.normal(0, distance, (_PAPER_PROBES, 2)).astype(np.float32)
                steps.append(Step(Probes(np.resize(sites, _PAPER_PROBES), offsets), boosting, half))
    # The paper has no score, and every model needs one. This step moves nothing.
    steps.append(Step(hog(_PAPER_SCORE_FACE_SIDE), ridge, _outputs(model, "score")))
    starts = _starts_for_each(faces, _PAPER_SAMPLES)
    return Plan(steps, starts, folds=1, robust=False, given_share=1, roughness=_PAPER_ROUGHNESS)


def best_plan(method: str, model: ShapeModel, faces: int, seed: int) -> Plan:
    """Each layer moves pose and shape at once, and a last one moves each point separately."""
    tracked = model.mean[: model.tracked]

    def step(sites: Integers, face_side: int, outputs: Outputs, views: int, ferns: int) -> Step:
        learner: Learner = Ridge(views if faces >= _FACES_FOR_VIEWS else 1)
        if method == "fern":
            learner = Boosting(grid_zones(tracked, sites), ferns, voters=ZONES, rate=_FERN_RATE)
        return Step(_hog(model, sites, face_side, _HIDDEN_BELOW, with_state=True), learner, outputs)

    sites = farthest_points(tracked, _SITES)
    steps = [
        step(sites, layer.face_side, _outputs(model, *POSE, modes=layer.modes), _VIEWS, _FERNS)
        for layer in _LAYERS
    ]
    last_sites = farthest_points(tracked[: model.landmarks], BUILT_IN_COUNT)
    if model.landmarks < _FEW_LANDMARKS:
        last_sites = np.union1d(last_sites, sites)
    last_views = _VIEWS if model.landmarks < _MANY_LANDMARKS else 1
    last_outputs = _outputs(model, "move", "score")
    steps.append(step(last_sites, _LAST_FACE_SIDE, last_outputs, last_views, _LAST_FERNS))
    return Plan(steps, _starts_for_each(faces, _SAMPLES))


PRESETS = {"best": best_plan, "paper": paper_plan}


def with_modes_of(preset: str, placed: PlacedScheme) -> PlacedScheme:
    """With only those modes of the shape model that the preset uses."""
    basis = placed.shape_model.basis[: PAPER_MODES if preset == "paper" else None]
    return placed._replace(shape_model=placed.shape_model._replace(basis=basis))


def train_features(
    method: str,
    preset: str,
    data: TrainingSet,
    seed: int,
    checkpoint: Path | None,
    progress: Progress,
) -> Cascade:
    """Train a cascade whose `method` is "linear" or "fern", by one of the `PRESETS`."""
    faces, model = data.faces_and_mirror_images(), data.placed.shape_model
    plan = PRESETS[preset](method, model, len(faces.images), seed)
    trainer = Trainer(plan, model, faces, data.non_faces, seed)
    return run_trainer(trainer, data.validation, checkpoint, progress)


def _outputs(model: ShapeModel, *names: str, modes: int = 0) -> Outputs:
    """These outputs, followed by updates for so many of the modes, if any."""
    names = (*names, "coefficients") if modes else names
    return Outputs(LAYER_OUTPUTS, names, model.landmarks, min(modes, model.modes))


def _hog(
    model: ShapeModel, sites: Integers, face_side: int, hidden_below: float, with_state: bool
) -> Hog:
    """HOG on a crop in which the face has this side in pixels, and every site's cells have room."""
    frontal = model.mean[: model.tracked, :2]
    box = face_boxes(frontal)
    # A user's points may lie outside the face's box, as on the forehead or the ears.
    extent = 2 * np.abs(frontal[sites] - box_centres(box)).max() / float(box_sides(box))
    size = round(face_side * max(extent, 1)) + 2 * _CELL
    return Hog(sites, size, size / face_side, _CELL, hidden_below, with_state)


def _starts_for_each(faces: int, samples: int) -> int:
    return int(np.clip(samples // faces, _MIN_STARTS, _MAX_STARTS))
