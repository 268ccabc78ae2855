"""`pifa.train`: from a user's labels to a model."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import Flags, Integers
from pifa.asm.asm import Asm
from pifa.cascade.cascade import Cascade
from pifa.errors import ModelError, OptionError
from pifa.evaluation.measuring import measure
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.model import Model, unpack_shapes
from pifa.models import OPEN_MODEL, find_model
from pifa.readers.labels import Data, read_labels
from pifa.readers.labels.labels import Labels
from pifa.readers.schemes import read_scheme
from pifa.storage.archive import blaming_model, read_archive
from pifa.training.asm.views import train_asm
from pifa.training.cards import model_card
from pifa.training.checkpoints import checkpoint_files
from pifa.training.data.checks import check_counts
from pifa.training.data.matching import Layout, find_layout, suits
from pifa.training.data.preparing import guided, prepare
from pifa.training.features.presets import train_features, with_modes_of
from pifa.training.progress import Progress, silent
from pifa.training.settings import Settings

log = logging.getLogger(__name__)

Source = str | os.PathLike[str]

# A new model has seen few of the things that a detector takes for faces, so it gets fewer.
_THRESHOLD = 0.8


def train(
    data: Data,
    method: str | None = None,
    *,
    scheme: Source | Scheme | None = None,
    start: Source | Model | None = None,
    shape_model: Source | None = None,
    detector: Source | Model | None = None,
    preset: str = "best",
    images: Source | None = None,
    validation: float = 0.1,
    steps: int | None = None,
    seed: int = 0,
    checkpoints: Source | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a model on labelled faces.

    Args:
        data: labels in any format that pifa reads, `Labels`, or (images, points).
        method: "linear" (the default), "fern", "asm" or "network" (the default with `start`).
        scheme: a scheme file or name. Without one, it is inferred from the labels.
        start: a network model to fine-tune.
        shape_model: a file from `pifa shape-model`, to take the scheme and 3D model from.
        detector: the model whose detector the new one gets: by default `start`, or else "open".
        preset: "paper" gives a linear or fern model the settings of the PIFA paper.
        images: the photos' folder, if they are not where the labels say.
        validation: the share of the photos that is held out and measured.
        steps: of each network's training.
        seed: the same seed, data and machine give the same model on a CPU.
        checkpoints: a folder. A run with the same data and settings goes on from it.
        progress: called with the stage, the share of it that is done, and the validation error
            or None.
    """
    method = method or ("linear" if start is None else "network")
    settings = Settings(method, preset, validation, steps, seed)
    settings.check(tuned=start is not None)
    if shape_model is not None and (scheme is not None or start is not None):
        raise OptionError("a shape model cannot go with a scheme, nor with a network to fine-tune")
    rng, labels = np.random.default_rng(seed), read_labels(data, images)
    source = os.fspath(data) if isinstance(data, str | os.PathLike) else "the labels"
    base = _model(OPEN_MODEL if start is None else start)
    if base.method != "network":
        raise ModelError(f"{start}: is a {base.method} model, and only a network can be fine-tuned")
    teacher = base if base.scheme == Scheme.built_in(BUILT_IN) else _model(OPEN_MODEL)
    finder = base if detector is None else _model(detector)
    layout, shape_card = (None, None) if shape_model is None else _own_shapes(shape_model)
    given = layout.scheme if layout else None if scheme is None else read_scheme(scheme)
    if given or set(labels.names or ()) == set(base.scheme.names):
        labels = labels.in_order((given or base.scheme).names)
    check_counts(labels, given, source)
    layout = layout or _layout(labels, given, base, teacher)
    layout, faces, non_faces, kept = prepare(
        labels, with_modes_of(preset, layout), teacher, progress, rng
    )
    labels = labels.take(kept)
    if start is not None and layout.model.tracked > layout.model.landmarks:
        faces = guided(faces, labels, layout, base.cascade)
    held = _held_out(faces.photos, validation, rng)
    learned = faces.take(np.flatnonzero(~held))
    checked = faces.take(np.flatnonzero(held)) if held.any() else None
    log.info("Training on %d faces, and measuring on %d.", len(learned.images), held.sum())

    origin = None if start is None else base.cascade
    checkpoint = checkpoint_files(checkpoints, settings, layout, learned, non_faces, origin)

    core: Cascade | Asm
    if method == "asm":
        core = train_asm(layout, learned, non_faces, seed, checkpoint(method), progress)
    elif method == "network":
        from pifa.training.networks.cascade import train_networks

        core = train_networks(
            layout, learned, checked, non_faces, origin, steps, seed, checkpoint, progress
        )
    else:
        core = train_features(
            method, preset, layout, learned, checked, non_faces, seed, checkpoint(method), progress
        )

    parts = {"starting weights": base.card} if start is not None else {}
    parts |= {"shape model": shape_card or teacher.card, "detector": finder.card}
    card = model_card(Path(source).name, len(learned.images), settings._asdict(), parts)
    its_detector = (
        finder.detector if start is not None else finder.detector.for_new_aligner(_THRESHOLD)
    )
    model = Model(layout.scheme, core, its_detector, card)
    if held.any():
        report = measure(model, labels.take(np.flatnonzero(held)), search=False).report
        model.card["measured"] = {"validation": report.rounded()}
    return model


def _model(source: Source | Model) -> Model:
    return source if isinstance(source, Model) else Model.load(source)


def _own_shapes(source: Source) -> tuple[Layout, dict[str, Any]]:
    with blaming_model(path := find_model(source)):
        stored = unpack_shapes(read_archive(path))
    return Layout(stored.scheme, stored.shape_model), stored.card


def _layout(labels: Labels, given: Scheme | None, base: Model, teacher: Model) -> Layout:
    model, theirs = base.shape_model, teacher.shape_model.basis[:, teacher.shape_model.built_in]
    if base is not teacher and given in (None, base.scheme) and suits(model, labels):
        return Layout(base.scheme, model)
    framing = model.basis[:, model.built_in]
    if framing.shape != theirs.shape or not np.allclose(framing, theirs, atol=1e-3):
        raise ModelError("the model to fine-tune has a shape model of its own, of other points")
    return find_layout(labels, given, teacher)


def _held_out(photos: Integers, share: float, rng: np.random.Generator) -> Flags:
    distinct = np.unique(photos)
    return np.isin(photos, rng.permutation(distinct)[: round(share * len(distinct))])
