"""A model: all that was learned, and how it maps to the archive."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import require
from pifa.cascade.cascade import Cascade
from pifa.cascade.stored import method_of, pack_layers, unpack_layers
from pifa.detection.detector import Detector
from pifa.errors import ModelError
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.models import METHODS, SHAPE_ONLY, find_model
from pifa.storage.archive import Archive, blaming, read_archive, write_archive
from pifa.storage.network import Network

_OWN_KEYS = "method", "layers", "detector", "scheme"


@dataclass(frozen=True)
class Model:
    scheme: Scheme
    cascade: Cascade = field(repr=False)
    detector: Detector = field(repr=False)
    card: dict[str, Any] = field(repr=False)
    """For people: the summary, data, terms, training command and measured error."""

    @property
    def method(self) -> str:
        return method_of(self.cascade.regressors)

    @classmethod
    def load(cls, source: str | os.PathLike[str], threads: int = 1) -> "Model":
        """A shipped model by its name, or a model file."""
        path = find_model(source)
        with blaming(path):
            archive = read_archive(path)
            if archive.card["method"] == SHAPE_ONLY:
                raise ModelError(f"{path}: is only a shape model, for `pifa train --shape-model`")
            return cls._unpack(archive, threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """A file of that name is replaced only once the new one is whole."""
        write_archive(Path(path), self._pack())

    def with_threads(self, threads: int) -> "Model":
        return self._unpack(self._pack(), threads)

    def _pack(self) -> Archive:
        layers, arrays, graphs = pack_layers(self.cascade.regressors)
        card, shapes, _ = pack_shapes(self.scheme, self.cascade.shape_model, self.card)
        card |= layers | {"method": self.method, "detector": {"threshold": self.detector.threshold}}
        arrays |= shapes | {"start_rotation": self.cascade.start_rotation}
        return Archive(card, arrays, graphs | {"detector": self.detector.network.graph})

    @classmethod
    def _unpack(cls, archive: Archive, threads: int) -> "Model":
        if (method := archive.card["method"]) not in METHODS:
            raise ValueError(f"the method {method!r} is unknown")
        scheme, shape_model, card = unpack_shapes(archive)
        rotation = np.ascontiguousarray(archive.arrays["start_rotation"])
        require("start_rotation", rotation, np.float64, (3, 3))
        cascade = Cascade(shape_model, unpack_layers(archive, shape_model, threads), rotation)
        threshold = float(archive.card["detector"]["threshold"])
        detector = Detector(Network(archive.graphs["detector"], threads), threshold)
        detector.check()
        return cls(scheme, cascade, detector, card)


def pack_shapes(scheme: Scheme, model: ShapeModel, card: dict[str, Any]) -> Archive:
    """The archive of a shape model alone, which is also a part of every other."""
    return Archive(card | {"method": SHAPE_ONLY, "scheme": asdict(scheme)}, model._asdict(), {})


def unpack_shapes(archive: Archive) -> tuple[Scheme, ShapeModel, dict[str, Any]]:
    scheme = Scheme.from_dict(archive.card["scheme"])
    model = ShapeModel(*(archive.arrays[name] for name in ShapeModel._fields)).checked(len(scheme))
    return (
        scheme,
        model,
        {key: value for key, value in archive.card.items() if key not in _OWN_KEYS},
    )
