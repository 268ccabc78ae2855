"""PIFA without what it claims to gain from: visibility, and the 3D model."""

from dataclasses import replace

import numpy as np

import pifa
from pifa.cascade.hog import Hog
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import Projection
from pifa.outputs import LAYER_OUTPUTS, Outputs
from pifa.training.data.faces import Faces
from pifa.training.data.matching import place_scheme
from pifa.training.data.preparing import prepare
from pifa.training.features.boosting import Boosting
from pifa.training.features.coupled import Step, Trainer
from pifa.training.features.presets import PRESETS, with_modes_of
from pifa.training.features.run import run_trainer
from pifa.training.progress import silent

ABLATIONS = "blind", "flat"
TURNING = 4  # a flat face's first modes, which stand in for yaw and pitch
PAPER_VOTERS = 3
NEVER_HIDDEN = -2.0  # no normal faces the camera less than -1


def blind(step: Step, rng: np.random.Generator) -> Step:
    """No point is masked, and ferns whose zones are not all asked get three at random."""
    features, learner = step.features, step.learner
    if isinstance(features, Hog):
        features = features._replace(hidden_below=NEVER_HIDDEN)
    if isinstance(learner, Boosting) and learner.voters == PAPER_VOTERS:
        chosen = rng.permutation(np.unique(learner.zones[learner.zones >= 0]))[:PAPER_VOTERS]
        learner = learner._replace(
            zones=np.where(np.isin(learner.zones, chosen), learner.zones, -1)
        )
    return step._replace(features=features, learner=learner)


def flattened(model: ShapeModel, faces: Faces) -> tuple[ShapeModel, Faces]:
    """A flat face that only shifts, scales and rolls, and whose 2D modes take up all the rest.

    Its targets are the 3D fit's points, hidden ones too, which a real 2D method would not have.
    """
    # Points are complex numbers here, so that a scale and a roll are one factor.
    mean, seen = model.mean[: model.tracked, :2] @ (1, 1j), faces.points @ (1, 1j)
    centred = mean - mean.mean()
    factors = seen @ centred.conj() / np.vdot(centred, centred)
    shifts = seen.mean(axis=1) - factors * mean.mean()
    a, b, zeros = factors.real, factors.imag, np.zeros(len(factors))
    axes = np.stack([a, -b, zeros, b, a, zeros], axis=1).reshape(-1, 2, 3)
    projection = Projection.from_axes(axes, np.column_stack([shifts.real, shifts.imag]))

    in_plane = (seen - shifts[:, None]) / factors[:, None] - mean
    deviations = np.dstack([in_plane.real, in_plane.imag, np.zeros(in_plane.shape)])
    _, strengths, modes = np.linalg.svd(deviations.reshape(len(seen), -1), full_matrices=False)
    basis = (strengths[:, None] * modes / np.sqrt(len(seen)))[: model.modes + TURNING]
    plane = ShapeModel(
        mean=np.column_stack([mean.real, mean.imag, np.ones(model.tracked)]),
        basis=basis.reshape(-1, model.tracked, 3),
        normals=model.normals,
        paths=np.arange(model.landmarks)[:, None],
        contour_offsets=np.zeros((model.landmarks, 3)),
    ).checked(model.landmarks)
    return plane, faces._replace(projection=projection, shapes=plane.mean + deviations)


def with_turning_modes(step: Step, model: ShapeModel) -> Step:
    columns = step.outputs.columns
    modes = len(columns.get("coefficients", ())) + TURNING
    names = dict.fromkeys([*columns, "coefficients"])
    return step._replace(outputs=Outputs(LAYER_OUTPUTS, names, model.landmarks, modes))


def train_ablation(labels: pifa.Labels, method: str, preset: str, ablation: str) -> pifa.Model:
    default, rng = pifa.Model.load("default"), np.random.default_rng(0)
    placed = with_modes_of(preset, place_scheme(labels, Scheme.built_in("aflw21"), default))
    prepared = prepare(labels, placed, default, silent, rng)
    faces, model = prepared.faces.with_mirror_images(placed.mirror), prepared.placed.shape_model
    plan = PRESETS[preset](method, model, len(faces.images), 0)
    steps = [blind(step, rng) for step in plan.steps]
    if ablation == "flat":
        model, faces = flattened(model, faces)
        steps[:-1] = [with_turning_modes(step, model) for step in steps[:-1]]
    model = model._replace(normals=0 * model.normals)  # every zone then has an equal vote
    trainer = Trainer(plan._replace(steps=steps), model, faces, prepared.non_faces, 0)
    return replace(default, scheme=placed.scheme, core=run_trainer(trainer, None, None, silent))
