"""`pifa.train`: from a user's labels to a model."""

import logging
import os
from pathlib import Path

import numpy as np

from pifa.arrays import Flags, Integers
from pifa.asm.asm import Asm
from pifa.cascade.cascade import Cascade
from pifa.errors import OptionError
from pifa.evaluation.measuring import measure
from pifa.geometry.scheme import Scheme
from pifa.model import Model
from pifa.readers.labels import Data, read_labels
from pifa.readers.labels.labels import Labels
from pifa.readers.schemes import read_scheme
from pifa.training.asm.views import train_asm
from pifa.training.cards import model_card
from pifa.training.checkpoints import CheckpointFiles, checkpoint_files
from pifa.training.data.checks import check_counts
from pifa.training.data.preparing import Prepared, prepare, refitted_with_guide
from pifa.training.data.training_set import TrainingSet
from pifa.training.features.presets import train_features, with_modes_of
from pifa.training.options import TrainingOptions
from pifa.training.parents import Parents, Source
from pifa.training.progress import Progress, silent

log = logging.getLogger(__name__)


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
    """Train a 3D aligner from 2D labels, in any landmark scheme.

    Faces whose labels are clearly wrong are left out. They are listed through the logger `pifa`,
    as is the scheme that was inferred.

    Args:
        data: The labelled faces: a folder or zip of `.pts` or `.mat` files, a dlib `.xml` file, a
            COCO `.json` file, `Labels`, or a tuple of images and (n,N,2) points. Training needs
            20 faces or more.
        method: "linear", "fern", "asm" or "network". The default is "linear", or "network" with
            `start`. Networks need the `train` extra.
        scheme: The points' names, mirror pairs and matching built-in points: a JSON file,
            "ibug68", "aflw21" or a `Scheme`. Without one, they are inferred from the labels.
        start: A network model to fine-tune, such as "open". It keeps its answers on profiles if
            the labels have few.
        shape_model: A file from `pifa shape-model`, which gives the scheme and the 3D model. It
            cannot go with `scheme` or `start`.
        detector: The model whose detector the new one gets: by default `start`, or else "open".
        preset: "best", or "paper" for a linear or fern model with the PIFA paper's settings.
        images: The photos' folder, if they are not where the labels say.
        validation: The share of the photos, from 0 to 0.5, that is held out and measured.
        steps: How many steps each network is trained for. By default they grow with the number of
            faces.
        seed: The same seed, data and machine give the same model on a CPU.
        checkpoints: A folder for the state of the run. A later run with the same data and
            options resumes from it.
        progress: Called with the stage's name, the share of it that is done, and the validation
            error or None. That error is in percent of the face's longer side.

    Returns:
        The model, which `Model.save` writes to a file. Its card has the terms that it inherits
        and, under "measured", its error on the held-out faces.

    Raises:
        DataError: The labels or the photos cannot be read, or cannot be learned from.
        ModelError: A model cannot be read, or cannot be fine-tuned.
        OptionError: An option is out of range, or does not suit another.
        OutputError: A checkpoint is damaged, or cannot be written.

    Example:
        >>> model = pifa.train("train/labels.json", start="open")
        >>> model.save("glasses.pifa")
    """
    method = method or ("linear" if start is None else "network")
    options = TrainingOptions(method, preset, validation, steps, seed)
    options.check(fine_tuning=start is not None)
    if shape_model is not None and (scheme is not None or start is not None):
        raise OptionError("a shape model cannot go with a scheme, nor with a network to fine-tune")
    rng, labels = np.random.default_rng(seed), read_labels(data, images)
    source = os.fspath(data) if isinstance(data, str | os.PathLike) else "the labels"
    parents = Parents.load(start, detector, shape_model)

    given_scheme = None if scheme is None else read_scheme(scheme)
    prepared = _prepared(labels, source, given_scheme, parents, preset, progress, rng)
    held_out = _held_out(prepared.faces.photos, validation, rng)
    training_set = TrainingSet(
        placed=prepared.placed,
        faces=prepared.faces.take(np.flatnonzero(~held_out)),
        validation=prepared.faces.take(np.flatnonzero(held_out)) if held_out.any() else None,
        non_faces=prepared.non_faces,
    )
    count = len(training_set.faces.images)
    log.info("Training on %d faces, and measuring on %d.", count, held_out.sum())

    start_cascade = parents.start.cascade if parents.start else None
    checkpoint_of = checkpoint_files(checkpoints, options, training_set, start_cascade)
    core = _train_method(options, training_set, start_cascade, checkpoint_of, progress)

    card = model_card(Path(source).name, count, options._asdict(), parents.cards())
    model = Model(prepared.placed.scheme, core, parents.detector(), card)
    if held_out.any():
        measured = measure(model, prepared.labels.take(np.flatnonzero(held_out)), search=False)
        model.card["measured"] = {"validation": measured.report.rounded()}
    return model


def _prepared(
    labels: Labels,
    source: str,
    scheme: Scheme | None,
    parents: Parents,
    preset: str,
    progress: Progress,
    rng: np.random.Generator,
) -> Prepared:
    """Check the labels, place their points on the head, and give each face its 3D labels."""
    if parents.shape_file:
        scheme = parents.shape_file.placed.scheme
    base_names = parents.base.scheme.names
    if scheme or set(labels.names or ()) == set(base_names):
        labels = labels.in_order(scheme.names if scheme else base_names)
    check_counts(labels, scheme, source)
    placed = with_modes_of(preset, parents.placed_scheme(labels, scheme))
    prepared = prepare(labels, placed, parents.teacher, progress, rng)
    has_other_points = placed.shape_model.tracked > placed.shape_model.landmarks
    if parents.start and has_other_points:
        return refitted_with_guide(prepared, parents.start.cascade)
    return prepared


def _train_method(
    options: TrainingOptions,
    data: TrainingSet,
    start: Cascade | None,
    checkpoint_of: CheckpointFiles,
    progress: Progress,
) -> Cascade | Asm:
    method, seed = options.method, options.seed
    if method == "network":
        from pifa.training.networks.cascade import train_networks  # PyTorch is optional

        return train_networks(data, start, options.steps, seed, checkpoint_of, progress)
    if method == "asm":
        return train_asm(data, seed, checkpoint_of(method), progress)
    return train_features(method, options.preset, data, seed, checkpoint_of(method), progress)


def _held_out(photos: Integers, share: float, rng: np.random.Generator) -> Flags:
    """Which faces are for validation. All the faces of one photo are on the same side."""
    distinct = np.unique(photos)
    return np.isin(photos, rng.permutation(distinct)[: round(share * len(distinct))])
