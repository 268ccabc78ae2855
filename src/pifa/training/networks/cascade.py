"""Train, or fine-tune, a cascade of two networks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from pifa.arrays import Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.network import NetworkRegressor
from pifa.outputs import LAYER_OUTPUTS, STATE_AND_SCORE
from pifa.training.data.faces import Faces
from pifa.training.data.matching import Layout
from pifa.training.data.turning import lacks_profiles, turned_faces
from pifa.training.networks.convnet import Conv
from pifa.training.networks.layer import SavedLayer, train_layer
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.loop import Schedule
from pifa.training.progress import Progress

STEM = Conv(32, kernel=4, stride=4, padding=0)
COARSE = LayerPlan(
    (STEM, Conv(48, stride=2), Conv(48), Conv(64, stride=2), Conv(128, padding=0)),
    size=40, zoom=1.3, from_box=True, shift=0.06, scale=0.11, roll=22, outputs=STATE_AND_SCORE,
)  # fmt: skip
FINE = LayerPlan(
    (STEM, Conv(32), Conv(48, stride=2), Conv(48), Conv(80, stride=2), Conv(80),
     Conv(96, stride=2), Conv(192, padding=0)),
    size=72, zoom=1.15, from_box=False, shift=0.03, scale=0.05, roll=5,
    outputs=tuple(LAYER_OUTPUTS),
)  # fmt: skip


def train_networks(
    layout: Layout,
    faces: Faces,
    validation: Faces | None,
    non_faces: list[Pixels],
    start: Cascade | None,
    steps: int | None,
    seed: int,
    checkpoint: Callable[[str], Path | None],
    progress: Progress,
) -> Cascade:
    """`steps` are for each layer. By default they grow with the number of faces."""
    if start:
        steps = steps or int(np.clip(2 * len(faces.images), 600, 10_000))
        schedule = Schedule(
            steps, batch=48, rate=0.0005, weight_decay=0, seed=seed, report_every=100
        )
    else:
        steps = steps or int(np.clip(4 * len(faces.images), 3_000, 60_000))
        schedule = Schedule(steps, batch=64, seed=seed, report_every=250)
    turned = None
    if start and lacks_profiles(faces):
        progress("Turning the faces", 0, None)
        rng = np.random.default_rng(seed)
        turned = turned_faces(faces, layout.model, non_faces or faces.images, rng)
    cascade = Cascade(layout.model, ())
    for index, (name, plan) in enumerate((("coarse", COARSE), ("fine", FINE))):
        before = start.regressors[index] if start else None
        if isinstance(before, NetworkRegressor):
            plan = plan._replace(convs=(), size=before.size, zoom=before.zoom)
        earlier = cascade if index else None
        batches = LayerBatches(plan, faces, layout.mirror, non_faces, None, 0.6, earlier)
        tell = partial(progress, f"Training the {name} network")
        tell(0, None)
        origin = (
            SavedLayer(before, start.shape_model)
            if start and isinstance(before, NetworkRegressor)
            else None
        )
        layer = train_layer(
            batches, layout.model, schedule, origin, validation, checkpoint(name), tell, turned
        )
        cascade = Cascade(layout.model, (*cascade.regressors, layer))
    return cascade
