"""The linear mapping from features to an update (PIFA, Eq. 9)."""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels, require
from pifa.cascade.regressor import Estimate
from pifa.compiled import kernel
from pifa.geometry.shape_model import ShapeModel


class Linear(NamedTuple):
    """V matrices from D features to O values, each for an equal range of yaw. The paper has one."""

    weights: Integers
    """(V,O,D) int16."""
    scales: Floats
    bias: Floats
    """(V,O): a value is its scale times its weighted sum, plus its bias."""

    def __call__(self, features: Pixels, estimate: Estimate) -> Floats:
        return _multiply(features, estimate.state.rotation, self.weights, self.scales, self.bias)

    def check(self, model: ShapeModel, inputs: int, outputs: int) -> None:
        require("weights", self.weights, np.int16, (None, outputs, inputs))
        require("scales", self.scales, np.float64, self.weights.shape[:2])
        require("bias", self.bias, np.float64, self.weights.shape[:2])


@kernel
def views_of(rotation: Floats, count: int) -> Integers:
    """(n,): which of `count` equal ranges from -90 to 90 degrees each yaw is in, or nearest to."""
    views = np.empty(len(rotation), np.int64)
    for face in range(len(rotation)):
        yaw = math.atan2(-rotation[face, 2, 0], rotation[face, 2, 2])
        place = count * (0.5 + yaw / math.pi)
        views[face] = int(min(place, count - 1)) if place > 0 else 0
    return views


@kernel
def _multiply(
    features: Pixels, rotation: Floats, weights: Integers, scales: Floats, bias: Floats
) -> Floats:
    values = np.empty((len(features), weights.shape[1]))
    for face, view in enumerate(views_of(rotation, len(weights))):
        inputs = features[face]
        for output in range(weights.shape[1]):
            total, row = 0, weights[view, output]
            for i in range(len(inputs)):
                total += int(np.int32(inputs[i]) * np.int32(row[i]))
            # Keeping only 32 bits lets the compiler sum in 32, and so twice as many at once.
            values[face, output] = np.int32(total) * scales[view, output] + bias[view, output]
    return values
