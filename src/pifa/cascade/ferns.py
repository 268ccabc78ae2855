"""The fern mapping from features to an update (PIFA, section 3.2)."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels, require
from pifa.cascade.regressor import Estimate
from pifa.compiled import kernel, long_kernel
from pifa.geometry.shape_model import ShapeModel

GRID, DEPTH = 3, 5
"""As in the paper: the zones along each side of the face, and the tests of a fern."""
ZONES = GRID * GRID
_LEAST_OCCLUSION = 0.05  # without it, a zone that faces the camera squarely would get every vote


class Ferns(NamedTuple):
    """F ferns in each zone of a grid over the face. The paper has one."""

    zones: Integers
    """(T,): each tracked point's zone, or -1."""
    voters: int
    """How many of a face's zones vote: the least occluded."""
    pairs: Integers
    """(ZONES,F,DEPTH,2) uint16: the two features whose difference each test takes."""
    thresholds: Integers
    """(ZONES,F,DEPTH) int16."""
    leaves: Integers
    """(ZONES,F,2**DEPTH,O) int8."""
    scales: Floats
    bias: Floats
    """(O,): a value is its scale times the zones' weighted vote, plus its bias."""

    def __call__(self, features: Pixels, estimate: Estimate) -> Floats:
        return _vote(
            features,
            estimate.facing,
            self.zones,
            self.voters,
            self.pairs,
            self.thresholds,
            self.leaves,
            self.scales,
            self.bias,
        )

    def check(self, model: ShapeModel, inputs: int, outputs: int) -> None:
        require("zones", self.zones, np.int64, (model.tracked,), below=ZONES, least=-1)
        if not 1 <= self.voters <= ZONES or self.zones.max() < 0:
            raise ValueError("no zone of a layer votes")
        require("pairs", self.pairs, np.uint16, (ZONES, None, DEPTH, 2), below=inputs)
        ferns = self.pairs.shape[1]
        require("thresholds", self.thresholds, np.int16, (ZONES, ferns, DEPTH))
        require("leaves", self.leaves, np.int8, (ZONES, ferns, 2**DEPTH, outputs))
        require("scales", self.scales, np.float64, (outputs,))
        require("bias", self.bias, np.float64, (outputs,))


@kernel
def zone_weights(facing: Floats, zones: Integers, voters: int) -> Floats:
    """(n,ZONES) shares of the vote. The least occluded zones get it, inversely to occlusion."""
    weights = np.zeros((len(facing), ZONES))
    members, occlusion = np.empty(ZONES), np.empty(ZONES)
    for face in range(len(facing)):
        members.fill(0)
        occlusion.fill(0)
        for point, zone in enumerate(zones):
            if zone >= 0:
                members[zone] += 1
                occlusion[zone] += (1 - facing[face, point]) / 2
        for zone in range(ZONES):
            occlusion[zone] = occlusion[zone] / members[zone] if members[zone] else np.inf
        total = 0.0
        for zone in range(ZONES):
            rank = 0
            for other in range(ZONES):
                rank += (occlusion[other], other) < (occlusion[zone], zone)
            if rank < voters:
                weights[face, zone] = 1 / (occlusion[zone] + _LEAST_OCCLUSION)
                total += weights[face, zone]
        for zone in range(ZONES):
            weights[face, zone] /= total
    return weights


@long_kernel
def _vote(
    features: Pixels,
    facing: Floats,
    zones: Integers,
    voters: int,
    pairs: Integers,
    thresholds: Integers,
    leaves: Integers,
    scales: Floats,
    bias: Floats,
) -> Floats:
    weights, outputs = zone_weights(facing, zones, voters), len(scales)
    values, sums = np.zeros((len(features), outputs)), np.empty(outputs, np.int32)
    reached = np.empty(pairs.shape[1], np.uint8)
    for face in range(len(features)):
        inputs = features[face]
        for zone in range(ZONES):
            if not weights[face, zone]:
                continue
            # With all the tests done first, the processor can fetch many leaves at once.
            for fern in range(len(reached)):
                leaf = 0
                for test in range(DEPTH):
                    first, second = pairs[zone, fern, test, 0], pairs[zone, fern, test, 1]
                    difference = np.int16(inputs[first]) - np.int16(inputs[second])
                    leaf = 2 * leaf + (difference > thresholds[zone, fern, test])
                reached[fern] = leaf
            sums.fill(0)
            for fern in range(len(reached)):
                for output in range(outputs):
                    sums[output] += leaves[zone, fern, reached[fern], output]
            for output in range(outputs):
                values[face, output] += weights[face, zone] * sums[output]
        for output in range(outputs):
            values[face, output] = values[face, output] * scales[output] + bias[output]
    return values
