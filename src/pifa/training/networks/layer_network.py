"""A layer's networks as PyTorch modules: new or restored, and exported again."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pifa.arrays import Integers
from pifa.cascade.local_head import LocalHead
from pifa.cascade.network import NetworkRegressor
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_sides, face_boxes
from pifa.outputs import Outputs
from pifa.storage.network import Network
from pifa.training.networks import int8
from pifa.training.networks.convnet import ConvNet, Scaling
from pifa.training.networks.head_model import HeadModel, Look
from pifa.training.networks.lighting import standardized
from pifa.training.networks.local_head import LocalModule


class SavedLayer(NamedTuple):
    """A layer to go on from, and the shape model that it was trained for."""

    layer: NetworkRegressor
    shape_model: ShapeModel

    def nearest_landmarks(self, model: ShapeModel) -> Integers:
        """The scheme may have changed, so each landmark starts from the nearest old one."""
        new, old = (each.mean[: each.landmarks] for each in (model, self.shape_model))
        return np.asarray(np.linalg.norm(new[:, None] - old, axis=2).argmin(axis=1))

    def source_columns(self, outputs: Outputs, model: ShapeModel) -> Integers:
        """For each value, the saved one that it starts from, or -1 for an output that is new."""
        sources, nearest = np.full(outputs.length, -1), self.nearest_landmarks(model)
        for name, columns in self.layer.outputs.columns.items():
            if name in outputs:
                sources[outputs.columns[name]] = outputs.rows[name].of_landmarks(columns, nearest)
        return sources

    def source_sites(self, model: ShapeModel) -> Integers:
        """For each site of a local head, the saved one that it starts from."""
        old, irises = self.shape_model, 2 * ("irises" in self.layer.outputs)
        tracked = np.r_[self.nearest_landmarks(model), np.arange(old.built_in.start, old.tracked)]
        return np.r_[tracked[: model.tracked], old.tracked + np.arange(irises)]


class Reader(nn.Module):
    """A `ConvNet`, and the local head on its maps if it has any."""

    def __init__(self, convnet: ConvNet, outputs: Outputs, model: ShapeModel) -> None:
        super().__init__()
        self.convnet = convnet
        self.local = LocalModule(model, outputs, convnet.map_channels) if convnet.taps else None

    def restore_local(self, network: Network, saved: LocalHead | None, sources: Integers) -> None:
        if self.local and saved:
            self.local.restore(saved, int8.map_scales(network.graph), sources)

    def export(self, crops: Tensor) -> tuple[Network, LocalHead | None]:
        """In eight bits, whose ranges these typical crops set."""
        graph = int8.export(self.convnet, standardized(crops))
        return Network(graph), self.local.export(int8.map_scales(graph)) if self.local else None


class LayerNetwork(Reader):
    """`NetworkRegressor`'s single look, for a batch of crops."""

    def __init__(self, convnet: ConvNet, outputs: Outputs, model: ShapeModel) -> None:
        super().__init__(convnet, outputs, model)
        self.head_model, self.columns = HeadModel(model), Columns(outputs)

    @staticmethod
    def restored(
        saved: SavedLayer, outputs: Outputs, model: ShapeModel, crops: Tensor
    ) -> "LayerNetwork":
        """The saved layer with these outputs. `crops` are typical of what it will see."""
        layer = saved.layer
        scaling = head_scaling(layer.outputs, saved.shape_model, layer.zoom)
        convnet = int8.restore(layer.network.graph, standardized(crops), scaling)
        assert convnet.head
        sources = saved.source_columns(outputs, model)
        convnet.head.keep_outputs(sources, head_scaling(outputs, model, layer.zoom))
        network = LayerNetwork(convnet, outputs, model)
        network.restore_local(layer.network, layer.local, saved.source_sites(model))
        return network

    def forward(self, crops: Tensor) -> list[Look]:
        """The global head's look, and then the local head's if there is one."""
        values, maps = self.convnet(standardized(crops))
        look = self.head_model(self.columns(values.flatten(1)))
        return [look, self.local(look, maps)] if self.local else [look]


class Columns(nn.Module):
    """`Outputs.split`, with its indices on the device."""

    order: Tensor

    def __init__(self, outputs: Outputs) -> None:
        super().__init__()
        self.shapes = {name: columns.shape for name, columns in outputs.columns.items()}
        self.sizes = [columns.size for columns in outputs.columns.values()]
        order = np.concatenate([columns.ravel() for columns in outputs.columns.values()])
        self.register_buffer("order", torch.tensor(order), persistent=False)

    def forward(self, values: Tensor) -> dict[str, Tensor]:
        """(...,C) values by name."""
        parts = values.index_select(-1, self.order).split(self.sizes, -1)
        pairs = zip(self.shapes.items(), parts, strict=True)
        return {name: part.reshape(part.shape[:-1] + shape) for (name, shape), part in pairs}


def head_scaling(outputs: Outputs, model: ShapeModel, zoom: float) -> Scaling:
    """Each value's typical size and its spread."""
    centres, units, axes = outputs.typical_values(), outputs.spreads(), outputs.columns["axes"]
    window_side = zoom * box_sides(face_boxes(model.mean[: model.tracked, :2]))
    centres[axes] /= window_side
    units[axes] /= window_side
    return Scaling(centres, units)
