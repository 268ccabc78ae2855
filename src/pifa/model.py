"""A model: all that was learned, and how it maps to the archive."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pifa.arrays import require
from pifa.asm.asm import Asm
from pifa.asm.views import Views
from pifa.cascade.cascade import Cascade
from pifa.cascade.stored import method_of, pack_layers, unpack_layers
from pifa.detection.detector import Detector
from pifa.errors import ModelError
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.models import METHODS, SHAPE_ONLY, find_model
from pifa.storage.archive import Archive, blaming_model, read_archive, write_archive
from pifa.storage.network import Network

_OWN_KEYS = "method", "layers", "detector", "scheme"


@dataclass(frozen=True)
class Model:
    scheme: Scheme
    core: Cascade | Asm = field(repr=False)
    detector: Detector = field(repr=False)
    card: dict[str, Any] = field(repr=False)
    """For people: the summary, data, terms, training command and measured error."""

    @property
    def method(self) -> str:
        return "asm" if isinstance(self.core, Asm) else method_of(self.core.regressors)

    @property
    def shape_model(self) -> ShapeModel:
        return self.core.shape_model

    @property
    def cascade(self) -> Cascade:
        if not isinstance(self.core, Cascade):
            raise ModelError(f"an {self.method} model has no cascade")
        return self.core

    @classmethod
    def load(cls, source: str | os.PathLike[str], threads: int = 1) -> "Model":
        """A shipped model by its name, or a model file."""
        path = find_model(source)
        with blaming_model(path):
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
        card, arrays, graphs = pack_shapes(self.scheme, self.shape_model, self.card)
        settings = {name: own for name, own in vars(self.detector).items() if name != "network"}
        card |= {"method": self.method, "detector": settings}
        if isinstance(self.core, Asm):
            arrays |= {f"views.{name}": array for name, array in self.core.views._asdict().items()}
        else:
            layers, parts, graphs = pack_layers(self.core.regressors)
            card |= layers
            arrays |= parts | {"start_rotation": self.core.start_rotation}
        return Archive(card, arrays, graphs | {"detector": self.detector.network.graph})

    @classmethod
    def _unpack(cls, archive: Archive, threads: int) -> "Model":
        if (method := archive.card["method"]) not in METHODS:
            raise ValueError(f"the method {method!r} is unknown")
        scheme, shape_model, card = unpack_shapes(archive)
        core: Cascade | Asm
        if method == "asm":
            views = Views._make(archive.arrays[f"views.{name}"] for name in Views._fields)
            views.check(len(shape_model.normals))
            core = Asm(shape_model, views)
        else:
            require(
                "start_rotation", rotation := archive.arrays["start_rotation"], np.float64, (3, 3)
            )
            core = Cascade(shape_model, unpack_layers(archive, shape_model, threads), rotation)
        settings = {name: float(value) for name, value in archive.card["detector"].items()}
        detector = Detector(Network(archive.graphs["detector"], threads), **settings)
        detector.check()
        return cls(scheme, core, detector, card)


def pack_shapes(scheme: Scheme, model: ShapeModel, card: dict[str, Any]) -> Archive:
    """The archive of a shape model alone, which is also a part of every other."""
    return Archive(card | {"method": SHAPE_ONLY, "scheme": asdict(scheme)}, model._asdict(), {})


def unpack_shapes(archive: Archive) -> tuple[Scheme, ShapeModel, dict[str, Any]]:
    scheme = Scheme.from_dict(archive.card["scheme"])
    model = ShapeModel(*(archive.arrays[name] for name in ShapeModel._fields))
    model.check(len(scheme))
    if not all(isinstance(source, dict) for source in archive.card.get("data", [])):
        raise ValueError("its card's data is not a list of sources")
    return (
        scheme,
        model,
        {key: value for key, value in archive.card.items() if key not in _OWN_KEYS},
    )
