"""The settings of linear and fern cascades: the paper's, and our best."""

from pathlib import Path

import numpy as np

from pifa.arrays import Integers, Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.hog import Hog
from pifa.cascade.probes import Probes
from pifa.geometry.scheme import BUILT_IN_COUNT
from pifa.geometry.shape_model import ShapeModel, farthest_points
from pifa.geometry.windows import box_centres, box_sides, face_boxes
from pifa.outputs import LAYER_OUTPUTS, POSE, Outputs
from pifa.training.data.faces import Faces
from pifa.training.data.matching import Layout
from pifa.training.features.boosting import Boosting, grid_zones
from pifa.training.features.coupled import Plan, Step, Trainer
from pifa.training.features.problem import Learner
from pifa.training.features.ridge import Ridge
from pifa.training.features.run import run
from pifa.training.progress import Progress

PAPER_MODES, PAPER_LINEAR_LAYERS, PAPER_STRENGTH, PAPER_FERN_LAYERS = 30, 10, 120.0, 150
_PROBES, _CELL, _SITES, _MAX_STARTS = 400, 6, 44, 40
_HIDDEN_BELOW = -0.3  # a point just past the outline still shows where the outline is

# Each layer's face side in pixels, so that its cells shrink on the face, and the modes it moves.
_LAYERS = (24, 0), (28, 0), (34, 8), (42, 16), (52, 24), (62, 32), (72, 32), (72, 32)


def paper_plan(method: str, model: ShapeModel, faces: int, seed: int) -> Plan:
    """Two regressors a layer, on the landmarks alone. The paper gives no window's size."""
    sites, steps, rng = np.arange(model.landmarks), [], np.random.default_rng(seed)
    halves = _outputs(model, *POSE), _outputs(model, modes=PAPER_MODES)
    ridge = Ridge(1, PAPER_STRENGTH)
    if method == "linear":
        for face in np.geomspace(26, 80, PAPER_LINEAR_LAYERS):
            steps += [
                Step(_hog(model, sites, round(face), 0, False), ridge, half) for half in halves
            ]
    else:
        learner = Boosting(grid_zones(model.mean[: model.tracked], sites))
        for reach in np.geomspace(30, 7, PAPER_FERN_LAYERS):
            for half in halves:
                offsets = rng.normal(0, reach, (_PROBES, 2)).astype(np.float32)
                steps.append(Step(Probes(np.resize(sites, _PROBES), offsets), learner, half))
    # The paper has no score. This step moves nothing.
    steps.append(Step(_hog(model, sites, 48, 0, False), ridge, _outputs(model, "score")))
    return Plan(steps, _starts(faces, 24_000), folds=1, robust=False, given_share=1, roughness=0.6)


def best_plan(method: str, model: ShapeModel, faces: int, seed: int) -> Plan:
    """Each layer moves pose and shape at once, and a last one moves each point on its own."""
    tracked, count = model.mean[: model.tracked], model.landmarks

    def step(sites: Integers, face: int, outputs: Outputs, views: int, ferns: int) -> Step:
        learner: Learner = Ridge(views if faces >= 2000 else 1)
        if method == "fern":
            learner = Boosting(grid_zones(tracked, sites), ferns, voters=9, rate=0.25)
        return Step(_hog(model, sites, face, _HIDDEN_BELOW, True), learner, outputs)

    sites = farthest_points(tracked, _SITES)
    steps = [
        step(sites, face, _outputs(model, *POSE, modes=modes), 3, 40) for face, modes in _LAYERS
    ]
    last_sites = farthest_points(tracked[:count], BUILT_IN_COUNT)
    if count < 20:  # a few points alone tell no score
        last_sites = np.union1d(last_sites, sites)
    steps.append(step(last_sites, 80, _outputs(model, "move", "score"), 3 if count < 40 else 1, 20))
    return Plan(steps, _starts(faces, 30_000))


PRESETS = {"best": best_plan, "paper": paper_plan}


def with_modes_of(preset: str, layout: Layout) -> Layout:
    basis = layout.model.basis[: PAPER_MODES if preset == "paper" else None]
    return layout._replace(model=layout.model._replace(basis=basis))


def train_features(
    method: str,
    preset: str,
    layout: Layout,
    faces: Faces,
    validation: Faces | None,
    non_faces: list[Pixels],
    seed: int,
    checkpoint: Path | None,
    progress: Progress,
) -> Cascade:
    if layout.mirror is not None:
        faces = faces.with_mirror_images(layout.mirror)
    plan = PRESETS[preset](method, layout.model, len(faces.images), seed)
    return run(
        Trainer(plan, layout.model, faces, non_faces, seed), validation, checkpoint, progress
    )


def _outputs(model: ShapeModel, *names: str, modes: int = 0) -> Outputs:
    """These outputs, followed by updates for so many of the modes, if any."""
    names = (*names, "coefficients") if modes else names
    return Outputs(LAYER_OUTPUTS, names, model.landmarks, min(modes, model.modes))


def _hog(model: ShapeModel, sites: Integers, face: int, hidden_below: float, state: bool) -> Hog:
    """On a crop in which the face is `face` pixels, and every site's cells have room."""
    tracked = model.mean[: model.tracked, :2]
    box = face_boxes(tracked)
    reach = max(2 * np.abs(tracked[sites] - box_centres(box)).max() / float(box_sides(box)), 1)
    size = round(face * reach) + 2 * _CELL
    return Hog(sites, size, size / face, _CELL, float(hidden_below), state)


def _starts(faces: int, samples: int) -> int:
    return int(np.clip(samples // faces, 3, _MAX_STARTS))
