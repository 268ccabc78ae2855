"""`cascade.network` in a graph, for one face, from the trainer's modules."""

import numpy as np
import torch
from torch import Tensor, nn

from pifa.cascade.local_head import LocalHead
from pifa.cascade.mirror import Mirror
from pifa.cascade.network import NetworkRegressor
from pifa.exporting.crops import FlatImage, standard_crop
from pifa.exporting.tracing import Form, run_network
from pifa.geometry.scheme import BUILT_IN_COUNT
from pifa.geometry.shape_model import ShapeModel
from pifa.outputs import LAYER_OUTPUTS, STATE_AND_SCORE, XY, Kind, Outputs
from pifa.storage.network import Network
from pifa.training.networks.device import floats
from pifa.training.networks.head_model import HeadModel
from pifa.training.networks.layer_network import Columns
from pifa.training.networks.local_head import LocalModule
from pifa.training.networks.windows import Windows, inverses, rolls_of

Values = dict[str, Tensor]
"""A layer's outputs by name, each as a batch of one."""

_NEGATED_X = -1.0, 1.0, 1.0


class Layer(nn.Module):
    """From the rotation and the points so far to a layer's decoded outputs."""

    def __init__(self, layer: NetworkRegressor, model: ShapeModel) -> None:
        super().__init__()
        self.layer, self.head_model, self.columns = layer, HeadModel(model), Columns(layer.outputs)
        self.own = _Reader(layer.network, layer.size, layer.local, layer.outputs, model)
        self.close_up = layer.close_up and _Reader(*layer.close_up, layer.outputs, model)

    def forward(self, image: FlatImage, rotation: Tensor, points: Tensor) -> Values:
        window = self._window(rotation, points)
        values = self._look(standard_crop(image, window, self.layer.size), window)
        if self.layer.mirror:
            window = self._centred(values)
            crop = standard_crop(image, window, self.layer.size)
            # `Windows.mirrored` would leave one of the tracer's tensors in a cache.
            mirrored = window._replace(axes=window.axes * torch.tensor(_NEGATED_X[:2]))
            twin = _of_the_twin(self._look(crop.flip(2), mirrored), self.layer.mirror)
            values = {name: (own + twin[name]) / 2 for name, own in values.items()}
        if self.close_up:
            window = self._centred(values)
            maps = self.close_up(standard_crop(image, window, self.close_up.size))
            way_back = Windows(window.from_image(torch.zeros(1, 1, 2))[:, 0], inverses(window.axes))
            values = _through(
                window, self._refined(self.close_up, _through(way_back, values), maps)
            )
        return values

    def _window(self, rotation: Tensor, points: Tensor) -> Windows:
        return Windows.round(points[:, -BUILT_IN_COUNT:, :2], rolls_of(rotation), self.layer.zoom)

    def _centred(self, values: Values) -> Windows:
        look = self.head_model(values)
        return self._window(look.rotation, look.points)

    def _look(self, crop: Tensor, window: Windows) -> Values:
        cell, *maps = self.own(crop)
        values = self._refined(self.own, self.columns(cell.flatten(1)), maps)
        return {
            name: own.sigmoid() if LAYER_OUTPUTS[name].kind is Kind.PROBABILITY else own
            for name, own in _through(window, values).items()
        }

    def _refined(self, reader: "_Reader", values: Values, maps: list[Tensor]) -> Values:
        if not reader.local:
            return values
        channels_first = [features.permute(0, 3, 1, 2) for features in maps]
        return reader.local(self.head_model(values), channels_first).values


class _Reader(nn.Module):
    """A stored network, and the local head on its maps if it has any."""

    def __init__(
        self,
        network: Network,
        size: int,
        local: LocalHead | None,
        outputs: Outputs,
        model: ShapeModel,
    ) -> None:
        super().__init__()
        self.network, self.size = network, size
        examples = network.run(np.zeros((1, size, size, 3), np.uint8))
        self.forms = [Form.of(torch.from_numpy(example)) for example in examples]
        self.local = local and LocalModule(model, outputs, local.weights.shape[2])
        if local and self.local:
            # The maps stay in their eight bits, so each step counts as one.
            sites, _, channels = local.weights.shape
            self.local.restore(local, np.ones(channels), np.arange(sites))

    def forward(self, crop: Tensor) -> list[Tensor]:
        return run_network(self.network, crop, self.forms)


def _through(window: Windows, values: Values) -> Values:
    """With the vectors and the positions taken from the window's coordinates into the image's."""
    moved = dict(values)
    for name, own in values.items():
        row = LAYER_OUTPUTS[name]
        if row.kind in (Kind.VECTOR, Kind.POSITION):
            axis = 1 + row.shape.index(XY)
            vectors = own.movedim(axis, -1) @ window.axes[0].mT
            vectors = vectors + window.centres if row.kind is Kind.POSITION else vectors
            moved[name] = vectors.movedim(-1, axis)
    return moved


def _of_the_twin(values: Values, mirror: Mirror) -> Values:
    """What outputs that were decoded through a mirrored window mean for the face itself."""
    twin = values | {
        "axes": values["axes"] * torch.tensor(_NEGATED_X),
        "coefficients": values["coefficients"] @ floats(mirror.modes),
    }
    for name, own in values.items():
        if name not in STATE_AND_SCORE:
            places = np.arange(own.numel(), dtype=float).reshape(own.shape)
            sources = np.abs(LAYER_OUTPUTS[name].mirrored(places, mirror.landmarks)).astype(int)
            twin[name] = own.flatten()[torch.tensor(sources)]
    return twin
