"""A model: all that was learned, and how it maps to the archive."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pifa.cascade.cascade import Cascade
from pifa.cascade.network import NetworkRegressor
from pifa.detection.detector import Detector
from pifa.errors import ModelError
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.models import find_model
from pifa.storage.archive import Archive, blaming, read_archive, write_archive
from pifa.storage.network import Network

METHOD = "network"


@dataclass(frozen=True)
class Model:
    scheme: Scheme
    cascade: Cascade = field(repr=False)
    detector: Detector = field(repr=False)
    card: dict[str, Any] = field(repr=False)
    """For people: the summary, data, terms, training command and measured error."""

    @classmethod
    def load(cls, source: str | os.PathLike[str], threads: int = 1) -> "Model":
        """A shipped model by its name, or a model file."""
        path = find_model(source)
        with blaming(path):
            return cls._unpack(read_archive(path), threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_archive(Path(path), self._pack())

    def with_threads(self, threads: int) -> "Model":
        return self._unpack(self._pack(), threads)

    def _pack(self) -> Archive:
        layers, graphs = [], {"detector": self.detector.network.graph}
        for i, layer in enumerate(self.cascade.regressors):
            if not isinstance(layer, NetworkRegressor):
                raise ModelError(f"a {type(layer).__name__} cannot be stored in a model file")
            layers.append({"size": layer.size, "zoom": layer.zoom})
            graphs[f"layer{i}"] = layer.network.graph
        card = self.card | {
            "method": METHOD,
            "layers": layers,
            "detector": {"threshold": self.detector.threshold},
            "scheme": asdict(self.scheme),
        }
        return Archive(card, self.cascade.shape_model._asdict(), graphs)

    @classmethod
    def _unpack(cls, archive: Archive, threads: int) -> "Model":
        card, arrays, graphs = archive
        if (method := card.pop("method")) != METHOD:
            raise ValueError(f"the method {method!r} is unknown")
        scheme = Scheme.from_dict(card.pop("scheme"))
        shape_model = ShapeModel(*(arrays[name] for name in ShapeModel._fields)).checked(
            len(scheme)
        )
        layers = tuple(
            NetworkRegressor(
                Network(graphs[f"layer{i}"], threads), int(layer["size"]), float(layer["zoom"])
            )
            for i, layer in enumerate(card.pop("layers"))
        )
        if not layers:
            raise ValueError("it has no layers")
        for layer in layers:
            layer.check(len(scheme), len(shape_model.basis))
        detector = Detector(
            Network(graphs["detector"], threads), float(card.pop("detector")["threshold"])
        )
        detector.check()
        return cls(scheme, Cascade(shape_model, layers), detector, card)
