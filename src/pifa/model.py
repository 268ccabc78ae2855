"""A model: all that was learned, and how it maps to the archive."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pifa.arrays import require
from pifa.asm.asm import Asm
from pifa.asm.views import Views
from pifa.cascade.cascade import Cascade
from pifa.cascade.network import NetworkRegressor
from pifa.cascade.stored import method_of, pack_layers, unpack_layers
from pifa.detection.detector import Detector
from pifa.errors import ModelError
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.models import METHODS, SHAPE_ONLY, find_model
from pifa.storage.archive import Archive, blaming_model, read_archive, write_archive

# The keys of a file's card that describe the model's parts. The others are for people.
_STRUCTURE_KEYS = "method", "layers", "detector", "scheme"


@dataclass(frozen=True, eq=False)
class Model:
    """All that was learned. `Model.load` and `pifa.train` make one, and an `Aligner` runs it.

    Running it changes nothing in it, so threads and aligners may share it. It can be pickled.

    Attributes:
        scheme: What its landmarks are called, and how they relate.
        core: What aligns a face: a cascade, or an ASM.
        detector: What finds the faces to align.
        card: For people: its `summary`, training `data`, `terms`, `command` and `measured` error.
    """

    scheme: Scheme
    core: Cascade | Asm = field(repr=False)
    detector: Detector = field(repr=False)
    card: dict[str, Any] = field(repr=False)

    @property
    def method(self) -> str:
        """How it aligns: "network", "linear", "fern" or "asm"."""
        return "asm" if isinstance(self.core, Asm) else method_of(self.core.regressors)

    @property
    def shape_model(self) -> ShapeModel:
        """The linear 3D model of its landmarks."""
        return self.core.shape_model

    @property
    def cascade(self) -> Cascade:
        """Its `core`, if that is a cascade. An ASM raises a `ModelError`."""
        if not isinstance(self.core, Cascade):
            raise ModelError(f"an {self.method} model has no cascade")
        return self.core

    @classmethod
    def load(cls, source: str | os.PathLike[str], threads: int = 1) -> "Model":
        """Read a model.

        Args:
            source: The name of a shipped model, or the path of a file from this or an earlier
                release.
            threads: How many threads its networks may use for one call.

        Raises:
            ModelError: The model is unknown or damaged, or needs a newer release.
        """
        path = find_model(source)
        with blaming_model(path):
            archive = read_archive(path)
            if archive.card["method"] == SHAPE_ONLY:
                raise ModelError(f"{path}: is only a shape model, for `pifa train --shape-model`")
            return cls._unpack(archive, threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as one file. A file of that name is replaced only once the new one is whole.

        Args:
            path: Where to, by custom with the extension `.pifa`.

        Raises:
            OutputError: The file cannot be written.
        """
        write_archive(Path(path), self._pack())

    def with_threads(self, threads: int) -> "Model":
        """The same model, whose networks may use so many threads. All arrays are shared."""
        core = self.core
        if isinstance(core, Cascade):
            layers = tuple(
                layer.with_threads(threads) if isinstance(layer, NetworkRegressor) else layer
                for layer in core.regressors
            )
            core = replace(core, regressors=layers)
        return replace(self, core=core, detector=self.detector.with_threads(threads))

    def _pack(self) -> Archive:
        archive = pack_shapes(self.scheme, self.shape_model, self.card)
        archive.card.update(method=self.method, detector=self.detector.to_card())
        if isinstance(self.core, Asm):
            views = self.core.views._asdict()
            archive.arrays.update({f"views.{name}": array for name, array in views.items()})
        else:
            layers = pack_layers(self.core.regressors)
            archive.card.update(layers.card)
            archive.arrays.update(layers.arrays, start_rotation=self.core.start_rotation)
            archive.graphs.update(layers.graphs)
        archive.graphs.update(self.detector.graphs())
        return archive

    @classmethod
    def _unpack(cls, archive: Archive, threads: int) -> "Model":
        if (method := archive.card["method"]) not in METHODS:
            raise ValueError(f"the method {method!r} is unknown")
        shapes = unpack_shapes(archive)
        shape_model = shapes.shape_model
        core: Cascade | Asm
        if method == "asm":
            views = Views(**{name: archive.arrays[f"views.{name}"] for name in Views._fields})
            views.check(shape_model.tracked)
            core = Asm(shape_model, views)
        else:
            start_rotation = archive.arrays["start_rotation"]
            require("start_rotation", start_rotation, np.float64, (3, 3))
            layers = unpack_layers(archive, shape_model, threads)
            core = Cascade(shape_model, layers, start_rotation)
        detector = Detector.from_card(archive.card["detector"], archive.graphs, threads)
        return cls(scheme=shapes.scheme, core=core, detector=detector, card=shapes.card)


class StoredShapes(NamedTuple):
    """What every model file holds, and all that one from `pifa shape-model` does."""

    scheme: Scheme
    shape_model: ShapeModel
    card: dict[str, Any]


def pack_shapes(scheme: Scheme, model: ShapeModel, card: dict[str, Any]) -> Archive:
    """The archive of a shape model alone."""
    card = card | {"method": SHAPE_ONLY, "scheme": asdict(scheme)}
    return Archive(card=card, arrays=model._asdict(), graphs={})


def unpack_shapes(archive: Archive) -> StoredShapes:
    scheme = Scheme.from_dict(archive.card["scheme"])
    model = ShapeModel(**{name: archive.arrays[name] for name in ShapeModel._fields})
    model.check(len(scheme))
    if not all(isinstance(source, dict) for source in archive.card.get("data", [])):
        raise ValueError("its card's data is not a list of sources")
    card = {key: value for key, value in archive.card.items() if key not in _STRUCTURE_KEYS}
    return StoredShapes(scheme, model, card)
