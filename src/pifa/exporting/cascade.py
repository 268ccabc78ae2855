"""`cascade.cascade` in a graph, for one face."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pifa.arrays import Floats
from pifa.cascade import cascade
from pifa.cascade.network import NetworkRegressor
from pifa.exporting.crops import FlatImage
from pifa.exporting.layers import Layer, Values
from pifa.exporting.tracing import Step, repeat, when
from pifa.geometry.scheme import BUILT_IN_COUNT
from pifa.geometry.shape_model import ShapeModel
from pifa.training.networks.device import floats
from pifa.training.networks.head_model import HeadModel
from pifa.training.networks.windows import turns


class Estimate(NamedTuple):
    values: Values
    """All that the last layer gives, with true axes. What no layer has given yet is zero."""
    rotation: Tensor
    points: Tensor
    """(1,68,2): the built-in points."""


class Cascade(nn.Module):
    def __init__(
        self, layers: list[NetworkRegressor], model: ShapeModel, start_rotation: Floats
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(layer, model) for layer in layers)
        self.reaches = [layer.reach for layer in layers]
        self.head_model, self.start_rotation = HeadModel(model), start_rotation
        self.shapes = {name: own.shape for name, own in layers[-1].outputs.columns.items()}

    def blank(self) -> Values:
        return {name: torch.zeros(1, *shape) for name, shape in self.shapes.items()}

    def mean_face(self, box: Tensor, rotation: Tensor) -> Values:
        """At a (3,3) rotation, with the centre and the longer side of a (1,4) box."""
        mean = self.head_model.mean[: self.head_model.tracked][-BUILT_IN_COUNT:]
        centre, side = centre_and_side(box.reshape(1, 2, 2))
        unit_centre, unit_side = centre_and_side((mean @ rotation[:2].mT)[None])
        scale = side / unit_side
        return self.blank() | {
            "axes": scale * rotation[None, :2],
            "translation": centre - scale * unit_centre,
        }

    def forward(self, image: FlatImage, box: Tensor, roll: Tensor, gives_up: Tensor) -> Values:
        """The last layer's outputs, from a box and a roll in degrees.

        A face that is given up keeps the hopeless score that ended it.
        """
        start, turn = self.mean_face(box, floats(self.start_rotation)), turns(roll.deg2rad())
        centre = box.reshape(1, 2, 2).mean(1)
        start["axes"] = turn @ start["axes"]
        start["translation"] = centre + (start["translation"] - centre) @ turn[0].mT
        least = gives_up * cascade.HOPELESS_SCORE

        def later_layer(index: int, before: Estimate) -> Estimate:
            after = self._run(index, image, before, least)
            cap = cascade._SCORE_CAP_OFFSET + cascade._SCORE_CAP_SLOPE * before.values["score"]
            score = after.values["score"].minimum(cap)
            return after._replace(values=after.values | {"score": score})

        estimate = self._run(0, image, self._settled(start), least)
        for index in range(1, len(self.layers)):
            is_hopeful = estimate.values["score"] >= least
            estimate = when(is_hopeful, partial(later_layer, index), estimate)
        return estimate.values

    def _run(self, index: int, image: FlatImage, start: Estimate, least: Tensor) -> Estimate:
        """One layer, with its second look at a face that it has moved far."""
        layer, reach = self.layers[index], self.reaches[index]
        if reach is None:
            return self._settled(start.values | layer(image, start.rotation, start.points))

        def look(turn: Tensor, before: Estimate) -> Step[Estimate, tuple[()]]:
            seen = layer(image, before.rotation, before.points)
            doubts = [1 + cascade._LEAST_DOUBT - each["score"] for each in (before.values, seen)]
            # Single precision cannot hold the least doubt beside a score of 1.
            first, second = (doubt.clamp(min=cascade._LEAST_DOUBT) for doubt in doubts)
            share = torch.where(turn > 0, first / (first + second), 1.0)
            blended = {
                name: old.lerp(seen.get(name, old), share) for name, old in before.values.items()
            }
            after = self._settled(blended)
            is_far = _moved_far(before.points, after.points, reach)
            return Step(after, is_far & (seen["score"] >= least), ())

        return repeat(look, start, most=2)[0]

    def _settled(self, values: Values) -> Estimate:
        look = self.head_model(values)
        values = {name: values[name] for name in self.shapes}
        values["axes"] = look.scale * look.rotation[:, :2]
        return Estimate(values, look.rotation, look.points[:, -BUILT_IN_COUNT:, :2])


def centre_and_side(points: Tensor) -> tuple[Tensor, Tensor]:
    """Of the boxes round (n,P,2) points. The side is the longer one."""
    low, high = points.amin(1), points.amax(1)
    return (low + high) / 2, (high - low).amax(1)


def _moved_far(before: Tensor, after: Tensor, reach: float) -> Tensor:
    (old_centre, old_side), (centre, side) = centre_and_side(before), centre_and_side(after)
    return (centre - old_centre).norm(dim=1) + (side - old_side).abs() > reach * side
