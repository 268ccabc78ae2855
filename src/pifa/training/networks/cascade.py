"""Train, or fine-tune, a cascade of two networks."""

from functools import partial

import numpy as np

from pifa.cascade.cascade import Cascade
from pifa.cascade.network import NetworkRegressor
from pifa.outputs import LAYER_OUTPUTS, STATE_AND_SCORE
from pifa.training.checkpoints import CheckpointFiles
from pifa.training.data.training_set import TrainingSet
from pifa.training.data.turning import lacks_profiles, turned_faces
from pifa.training.networks.convnet import Conv
from pifa.training.networks.layer import SavedLayer, train_layer
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.loop import Schedule
from pifa.training.progress import Progress

STEM = Conv(32, kernel=4, stride=4, padding=0)
COARSE = LayerPlan(
    convs=(STEM, Conv(48, stride=2), Conv(48), Conv(64, stride=2), Conv(128, padding=0)),
    size=40,
    zoom=1.3,
    from_box=True,
    shift=0.06,
    scale=0.11,
    roll=22,
    outputs=STATE_AND_SCORE,
)
FINE = LayerPlan(
    convs=(
        STEM, Conv(32), Conv(48, stride=2), Conv(48), Conv(80, stride=2), Conv(80),
        Conv(96, stride=2), Conv(192, padding=0),
    ),
    size=72,
    zoom=1.15,
    from_box=False,
    shift=0.03,
    scale=0.05,
    roll=5,
    outputs=tuple(LAYER_OUTPUTS),
)  # fmt: skip

_HARSHNESS = 0.6  # these networks are small and their training is short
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
    """Train the coarse layer, and then the fine one on its estimates. `steps` are for each."""
    model = data.placed.shape_model
    schedule = _schedule(len(data.faces.images), steps, seed, fine_tuning=start is not None)
    profiles = None
    if start and lacks_profiles(data.faces):
        progress("Turning the faces", 0, None)
        backgrounds = data.non_faces or data.faces.images
        profiles = turned_faces(data.faces, model, backgrounds, np.random.default_rng(seed))

    cascade = Cascade(model, ())
    for index, (name, plan) in enumerate({"coarse": COARSE, "fine": FINE}.items()):
        saved = None
        if start and isinstance(layer := start.regressors[index], NetworkRegressor):
            saved = SavedLayer(layer, start.shape_model)
            plan = plan._replace(convs=(), size=layer.size, zoom=layer.zoom)
        batches = LayerBatches(
            plan,
            data.faces,
            data.placed.mirror,
            data.non_faces,
            harshness=_HARSHNESS,
            earlier=cascade if cascade.regressors else None,
        )
        on_step = partial(progress, f"Training the {name} network")
        on_step(0, None)
        trained = train_layer(
            batches,
            model,
            schedule,
            start=saved,
            validation=data.validation,
            checkpoint=checkpoint_of(name),
            on_step=on_step,
            profiles=profiles,
        )
        cascade = Cascade(model, (*cascade.regressors, trained))
    return cascade


def _schedule(faces: int, steps: int | None, seed: int, fine_tuning: bool) -> Schedule:
    if fine_tuning:
        steps = steps or int(np.clip(_TUNING_STEPS_PER_FACE * faces, *_TUNING_STEPS))
        return Schedule(
            steps, batch=48, rate=_TUNING_RATE, weight_decay=0, seed=seed, report_every=100
        )
    steps = steps or int(np.clip(_NEW_STEPS_PER_FACE * faces, *_NEW_STEPS))
    return Schedule(steps, batch=64, seed=seed, report_every=250)
