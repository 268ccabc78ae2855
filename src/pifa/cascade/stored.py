"""Regressors as parts of a model archive: settings in the card, the rest in arrays and graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pifa.cascade.features import FeatureRegressor
from pifa.cascade.ferns import Ferns
from pifa.cascade.hog import Hog
from pifa.cascade.linear import Linear
from pifa.cascade.local_head import LocalHead
from pifa.cascade.mirror import Mirror
from pifa.cascade.network import CloseUp, NetworkRegressor
from pifa.cascade.probes import Probes
from pifa.cascade.regressor import Regressor
from pifa.errors import ModelError
from pifa.geometry.shape_model import ShapeModel
from pifa.outputs import LAYER_OUTPUTS, Outputs
from pifa.storage.archive import Archive
from pifa.storage.network import Network

# The parts of a `FeatureRegressor`, by their names in the card.
_FEATURES = {"hog": Hog, "probes": Probes}
_MAPPINGS = {"linear": Linear, "ferns": Ferns}
_PART_NAMES = {part: name for name, part in (_FEATURES | _MAPPINGS).items()}


def method_of(regressors: Sequence[Regressor]) -> str:
    if isinstance(first := regressors[0], FeatureRegressor):
        return "fern" if isinstance(first.mapping, Ferns) else "linear"
    return "network"


def pack_layers(regressors: Sequence[Regressor]) -> Archive:
    archive = Archive(card={"layers": []}, arrays={}, graphs={})
    for i, layer in enumerate(regressors):
        entry: dict[str, Any] = {}
        parts: dict[str, Any]
        if isinstance(layer, NetworkRegressor):
            entry["network"] = {"size": layer.size, "zoom": layer.zoom, "reach": layer.reach}
            archive.graphs[f"layer{i}"] = layer.network.graph
            parts = {"local": layer.local, "mirror": layer.mirror}
            if close_up := layer.close_up:
                entry["network"]["close_up_size"] = close_up.size
                archive.graphs[f"layer{i}.close_up"] = close_up.network.graph
                parts["close_up"] = close_up.local
        elif isinstance(layer, FeatureRegressor):
            parts = {_PART_NAMES[type(part)]: part for part in (layer.features, layer.mapping)}
        else:
            raise ModelError(f"a {type(layer).__name__} cannot be stored in a model file")
        for part_name, part in parts.items():
            if part is not None:
                entry[part_name] = {}
                for name, value in part._asdict().items():
                    if isinstance(value, np.ndarray):
                        archive.arrays[f"layer{i}.{part_name}.{name}"] = value
                    else:
                        entry[part_name][name] = value
        archive.card["layers"].append(entry | {"outputs": layer.outputs.to_card()})
    return archive


def unpack_layers(archive: Archive, model: ShapeModel, threads: int) -> tuple[Regressor, ...]:
    """Raises a ValueError unless each layer suits the shape model."""
    layers: list[NetworkRegressor | FeatureRegressor] = []
    for i, entry in enumerate(archive.card["layers"]):
        outputs = Outputs.from_card(LAYER_OUTPUTS, entry["outputs"], model.landmarks, model.modes)
        layer: NetworkRegressor | FeatureRegressor
        if entry.get("network"):
            layer = _unpack_network(archive, i, outputs, threads)
        else:
            layer = FeatureRegressor(
                features=_unpack_part(archive, i, _FEATURES),
                mapping=_unpack_part(archive, i, _MAPPINGS),
                outputs=outputs,
            )
        layer.check(model)
        layers.append(layer)
    if not layers:
        raise ValueError("it has no layers")
    return tuple(layers)


def _unpack_network(archive: Archive, i: int, outputs: Outputs, threads: int) -> NetworkRegressor:
    entry = archive.card["layers"][i]
    settings, close_up = entry["network"], None

    def optional(name: str, kind: type) -> Any:
        return _unpack_part(archive, i, {name: kind}) if name in entry else None

    if local := optional("close_up", LocalHead):
        network = Network(archive.graphs[f"layer{i}.close_up"], threads)
        close_up = CloseUp(network, int(settings["close_up_size"]), local)
    return NetworkRegressor(
        network=Network(archive.graphs[f"layer{i}"], threads),
        outputs=outputs,
        size=int(settings["size"]),
        zoom=float(settings["zoom"]),
        reach=None if settings["reach"] is None else float(settings["reach"]),
        local=optional("local", LocalHead),
        mirror=optional("mirror", Mirror),
        close_up=close_up,
    )


def _unpack_part(archive: Archive, layer: int, choices: dict[str, Any]) -> Any:
    """The one of the `choices` that a layer has. Its numbers are in the card, its arrays beside."""
    entry = archive.card["layers"][layer]
    present = [name for name in choices if name in entry]
    if len(present) != 1:
        raise ValueError(f"a layer must have one of {' and '.join(choices)}")
    (part_name,) = present
    fields = {}
    for name, field_type in choices[part_name].__annotations__.items():
        if field_type in (bool, int, float):
            fields[name] = field_type(entry[part_name][name])
        else:
            fields[name] = archive.arrays[f"layer{layer}.{part_name}.{name}"]
    return choices[part_name](**fields)
