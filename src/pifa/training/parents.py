"""The existing models that a new one takes its parts from, and with them its terms."""

import os
from typing import NamedTuple

import numpy as np

from pifa.detection.detector import Detector
from pifa.errors import ModelError
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.model import Model, unpack_shapes
from pifa.models import OPEN_MODEL, find_model
from pifa.readers.labels.labels import Labels
from pifa.storage.archive import blaming_model, read_archive
from pifa.training.cards import Card
from pifa.training.data.matching import place_scheme, suits
from pifa.training.data.training_set import PlacedScheme

Source = str | os.PathLike[str]

# An aligner that is trained from nothing has seen few of the things that a detector takes for
# faces. It cannot reject them itself, so its detector passes on only what it is sure of.
_NEW_ALIGNERS_THRESHOLD = 0.8
_SAME_MODES_WITHIN = 1e-3  # mm


class ShapeFile(NamedTuple):
    """The content of a file from `pifa shape-model`."""

    placed: PlacedScheme
    card: Card


class Parents(NamedTuple):
    """One model may have several of these roles."""

    start: Model | None
    """The network model that is fine-tuned."""
    teacher: Model
    """A network in the built-in scheme. It finds the labelled faces, and lends its shape model."""
    detector_donor: Model
    shape_file: ShapeFile | None

    @staticmethod
    def load(
        start: Source | Model | None, detector: Source | Model | None, shape_model: Source | None
    ) -> "Parents":
        """From the arguments of `pifa.train`. `open` takes each role that they leave."""
        base = _model(OPEN_MODEL if start is None else start)
        if base.method != "network":
            raise ModelError(f"only a network can be fine-tuned, and this model is {base.method!r}")
        return Parents(
            start=None if start is None else base,
            teacher=base if base.scheme == Scheme.built_in(BUILT_IN) else _model(OPEN_MODEL),
            detector_donor=base if detector is None else _model(detector),
            shape_file=None if shape_model is None else _read_shape_file(shape_model),
        )

    @property
    def base(self) -> Model:
        """The model whose scheme the labels are most likely to have."""
        return self.start or self.teacher

    def placed_scheme(self, labels: Labels, scheme: Scheme | None) -> PlacedScheme:
        """The scheme and the shape model for these labels."""
        if self.shape_file:
            return self.shape_file.placed
        base, teachers = self.base.shape_model, self.teacher.shape_model
        has_users_scheme = self.base is not self.teacher
        if has_users_scheme and scheme in (None, self.base.scheme) and suits(base, labels):
            return PlacedScheme(self.base.scheme, base)
        # New points are placed on the teacher's shape model, so the networks must share its modes.
        modes, wanted = base.basis[:, base.built_in], teachers.basis[:, teachers.built_in]
        if modes.shape != wanted.shape or not np.allclose(modes, wanted, atol=_SAME_MODES_WITHIN):
            raise ModelError("the model to fine-tune has a shape model of its own, of other points")
        return place_scheme(labels, scheme, self.teacher)

    def detector(self) -> Detector:
        """The new model's detector."""
        detector = self.detector_donor.detector
        return detector if self.start else detector.for_new_aligner(_NEW_ALIGNERS_THRESHOLD)

    def cards(self) -> dict[str, Card]:
        """For each part that the new model takes, the card of the model that it comes from."""
        cards = {"starting weights": self.start.card} if self.start else {}
        shapes = self.shape_file or self.teacher
        return cards | {"shape model": shapes.card, "detector": self.detector_donor.card}


def _model(source: Source | Model) -> Model:
    return source if isinstance(source, Model) else Model.load(source)


def _read_shape_file(source: Source) -> ShapeFile:
    with blaming_model(path := find_model(source)):
        stored = unpack_shapes(read_archive(path))
    return ShapeFile(PlacedScheme(stored.scheme, stored.shape_model), stored.card)
