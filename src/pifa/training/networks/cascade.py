"""Train, or fine-tune, a cascade of two networks."""

from dataclasses import replace
from functools import partial

import numpy as np

from pifa.cascade.cascade import Cascade
from pifa.cascade.mirror import Mirror
from pifa.cascade.network import NetworkRegressor
from pifa.geometry.windows import face_boxes
from pifa.outputs import LAYER_OUTPUTS, STATE_AND_SCORE
from pifa.training.checkpoints import CheckpointFiles
from pifa.training.data.faces import Faces
from pifa.training.data.guessing import guess
from pifa.training.data.training_set import TrainingSet
from pifa.training.data.turning import lacks_profiles, turned_faces
from pifa.training.networks.close_up import train_close_up
from pifa.training.networks.convnet import Conv, Taps
from pifa.training.networks.face_table import Examples
from pifa.training.networks.layer import LayerPlan, train_layer
from pifa.training.networks.layer_batches import View
from pifa.training.networks.layer_network import SavedLayer
from pifa.training.networks.loop import Run, Schedule
from pifa.training.progress import Progress

STEM = Conv(32, kernel=4, stride=4, padding=0)
COARSE = LayerPlan(
    view=View(size=40, zoom=1.3, shift=0.06, scale=0.11, roll=22, from_box=True),
    convs=(STEM, Conv(48, stride=2), Conv(48), Conv(64, stride=2), Conv(128, padding=0)),
    taps=None,
    outputs=STATE_AND_SCORE,
)
FINE = LayerPlan(
    view=View(size=72, zoom=1.15, shift=0.035, scale=0.055, roll=6),
    convs=(
        STEM, Conv(32), Conv(48, stride=2), Conv(48), Conv(80, stride=2), Conv(80),
        Conv(96, stride=2), Conv(192, padding=0),
    ),
    taps=Taps(shallow=1, deep=3, branch=32),
    outputs=tuple(LAYER_OUTPUTS),
)  # fmt: skip

_TAUGHT_ONLY = "irises", "blendshapes"  # users' labels lack them, so only a start can give them
# Without `steps`, each face earns so many, within a range.
_NEW_STEPS_PER_FACE, _NEW_STEPS = 4, (3_000, 60_000)
_TUNING_STEPS_PER_FACE, _TUNING_STEPS = 2, (600, 10_000)
_TUNING_RATE = 0.0005  # a sixth of the usual, so that the starting weights are not wiped out


def train_networks(
    data: TrainingSet,
    start: Cascade | None,
    steps: int | None,
    seed: int,
    checkpoint_of: CheckpointFiles,
    progress: Progress,
) -> Cascade:
    """Train the coarse layer, the fine one, and a start's close-up. `steps` are for each."""
    model, faces, profiles = data.placed.shape_model, data.faces, None
    schedule = _schedule(len(faces.images), steps, seed, fine_tuning=start is not None)
    if start:
        faces = _with_taught_labels(faces, start)
    if start and lacks_profiles(faces):
        progress("Turning the faces", 0, None)
        backgrounds = data.non_faces or faces.images
        profiles = turned_faces(faces, model, backgrounds, np.random.default_rng(seed))
    examples = Examples(faces, data.placed.mirror, data.non_faces)

    def run(name: str) -> Run:
        on_step = partial(progress, f"Training the {name} network")
        on_step(0, None)
        return Run(schedule, checkpoint_of(name), on_step)

    layers = []
    for index, (name, plan) in enumerate({"coarse": COARSE, "fine": FINE}.items()):
        saved = None
        if start and isinstance(old := start.regressors[index], NetworkRegressor):
            saved = SavedLayer(old, start.shape_model)
        layer = train_layer(
            _adapted(plan, saved),
            examples,
            model,
            run(name),
            start=saved,
            validation=data.validation,
            profiles=profiles,
        )
        if saved and saved.layer.mirror and examples.mirror is not None:
            layer = replace(layer, mirror=Mirror.of(model, examples.mirror))
        if saved and (old_close_up := saved.layer.close_up):
            size = old_close_up.size
            close_up = train_close_up(layer, size, examples, model, run("close-up"), saved)
            layer = replace(layer, close_up=close_up)
        layers.append(layer)
    return Cascade(model, tuple(layers))


def _with_taught_labels(faces: Faces, start: Cascade) -> Faces:
    """With the irises and the blendshapes that the start sees, so that fine-tuning keeps them."""
    seen = guess(start, faces.images, face_boxes(faces.points)).faces
    return faces._replace(irises=seen.irises, blendshapes=seen.blendshapes)


def _adapted(plan: LayerPlan, saved: SavedLayer | None) -> LayerPlan:
    """With the saved layer's crop, and only the outputs that can be learned."""
    known = saved.layer.outputs.rows if saved else {}
    outputs = tuple(name for name in plan.outputs if name in known or name not in _TAUGHT_ONLY)
    crop = saved.layer if saved else plan.view
    return plan._replace(view=plan.view._replace(size=crop.size, zoom=crop.zoom), outputs=outputs)


def _schedule(faces: int, steps: int | None, seed: int, fine_tuning: bool) -> Schedule:
    if fine_tuning:
        steps = steps or int(np.clip(_TUNING_STEPS_PER_FACE * faces, *_TUNING_STEPS))
        return Schedule(
            steps, batch=48, rate=_TUNING_RATE, weight_decay=0, seed=seed, report_every=100
        )
    steps = steps or int(np.clip(_NEW_STEPS_PER_FACE * faces, *_NEW_STEPS))
    return Schedule(steps, batch=64, seed=seed, report_every=250)
