"""Run a linear or fern cascade's training, with its validation error and its checkpoints."""

import json
import time
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from pifa.cascade.cascade import Cascade
from pifa.cascade.regressor import Estimate
from pifa.cascade.stored import pack_layers, unpack_layers
from pifa.geometry.state import FaceState
from pifa.geometry.windows import face_boxes
from pifa.storage.archive import Archive
from pifa.storage.files import replacing
from pifa.training.checkpoints import resuming
from pifa.training.data.faces import Faces
from pifa.training.features.coupled import Trainer
from pifa.training.features.samples import Samples
from pifa.training.progress import Progress
from pifa.training.scoring import relative_errors

SAVE_EVERY = 10.0  # seconds. A fern cascade has hundreds of steps that each take far less
_STAGE = "Training the cascade"


def run_trainer(
    trainer: Trainer, validation: Faces | None, checkpoint: Path | None, progress: Progress
) -> Cascade:
    """Learn all the steps, or those that are left after the checkpoint if it exists."""
    if checkpoint and checkpoint.exists():
        with resuming(checkpoint):
            _restore(trainer, checkpoint)
    total, error = len(trainer.plan.steps), None
    progress(_STAGE, len(trainer.cascade.regressors) / total, None)
    if validation:
        start = trainer.cascade.start(face_boxes(validation.points))
        held_out = Samples(trainer.model, validation.images, start)
        held_out.apply(trainer.cascade.regressors)

    last_saved = time.monotonic()
    for regressor in trainer:
        if checkpoint and time.monotonic() - last_saved >= SAVE_EVERY:
            _save(trainer, checkpoint)
            last_saved = time.monotonic()
        if validation:
            held_out.apply([regressor])
            error = 100 * float(relative_errors(held_out.estimate.points, validation.points).mean())
        progress(_STAGE, len(trainer.cascade.regressors) / total, error)
    return trainer.cascade


def _save(trainer: Trainer, path: Path) -> None:
    layers, state = pack_layers(trainer.cascade.regressors), trainer.samples.estimate.state
    arrays = {**layers.arrays, **vars(state), "card": np.array(json.dumps(layers.card))}
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _restore(trainer: Trainer, path: Path) -> None:
    with np.load(path) as file:
        archive = Archive(card=json.loads(str(file["card"])), arrays=dict(file), graphs={})
    regressors = unpack_layers(archive, trainer.model, threads=1)
    trainer.cascade = replace(trainer.cascade, regressors=regressors)
    state = FaceState(**{field.name: archive.arrays[field.name] for field in fields(FaceState)})
    trainer.samples.estimate = Estimate.of(trainer.model, state)
