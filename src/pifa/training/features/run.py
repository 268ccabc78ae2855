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
from pifa.training.features.coupled import Samples, Trainer
from pifa.training.progress import Progress
from pifa.training.scoring import relative_errors

SAVE_EVERY = 10.0  # seconds


def run(
    trainer: Trainer, validation: Faces | None, checkpoint: Path | None, progress: Progress
) -> Cascade:
    if checkpoint and checkpoint.exists():
        with resuming(checkpoint):
            _restore(trainer, checkpoint)
    stage, total, error = "Training the cascade", len(trainer.plan.steps), None
    progress(stage, len(trainer.cascade.regressors) / total, None)
    if validation:
        held_out = Samples(validation.images, trainer.cascade.start(face_boxes(validation.points)))
        held_out.apply(trainer.cascade.regressors, trainer.cascade)
    saved = time.monotonic()
    for regressor in trainer:
        if checkpoint and time.monotonic() - saved >= SAVE_EVERY:
            _save(trainer, checkpoint)
            saved = time.monotonic()
        if validation:
            held_out.apply([regressor], trainer.cascade)
            error = 100 * float(relative_errors(held_out.estimate.points, validation.points).mean())
        progress(stage, len(trainer.cascade.regressors) / total, error)
    return trainer.cascade


def _save(trainer: Trainer, path: Path) -> None:
    layers, state = pack_layers(trainer.cascade.regressors), trainer.samples.estimate.state
    arrays = {**layers.arrays, **vars(state), "card": np.array(json.dumps(layers.card))}
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _restore(trainer: Trainer, path: Path) -> None:
    with np.load(path) as file:
        archive = Archive(card=json.loads(str(file["card"])), arrays=dict(file), graphs={})
    cascade = trainer.cascade
    trainer.cascade = replace(cascade, regressors=unpack_layers(archive, cascade.shape_model, 1))
    state = FaceState(**{field.name: archive.arrays[field.name] for field in fields(FaceState)})
    trainer.samples.estimate = Estimate.of(cascade.shape_model, state)
