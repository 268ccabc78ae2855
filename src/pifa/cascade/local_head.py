"""Moves each point by the features that lie under it: PIFA's shape-indexed features, learned.

A network's global head sees the whole face at once, and stays blind to things as small as a wink.
So two of its feature maps are read at each site, where a linear map of the site's own corrects what
the global head said. The sites are the tracked points, and then the irises if the layer gives them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pifa.arrays import Floats, Integers, Pixels, require
from pifa.cascade.regressor import Prediction
from pifa.compiled import kernel, small_kernel
from pifa.geometry.contour import slide
from pifa.geometry.eyes import EYE_POINTS, mean_over
from pifa.geometry.pose import project
from pifa.geometry.scheme import BUILT_IN_COUNT
from pifa.geometry.shape_model import ShapeModel, synthesize
from pifa.geometry.state import nearest_rotations
from pifa.outputs import Outputs

# What is read at a site: a move, the log odds that it is to be made, a change in the log odds that
# the site is covered, and cues from which the blendshapes are corrected.
MOVE_X, MOVE_Y, GATE, COVERED, FIRST_CUE = range(5)
CUES = 2
READINGS = FIRST_CUE + CUES
MOVE_UNIT = 0.04
"""Window sides."""
FEATURE_STEPS = 64
"""A map's eight bits are interpolated into so many steps each, which still fit sixteen bits."""

_NO_IRISES, _NO_BLENDSHAPES = np.empty((0, 0, 2)), np.empty((0, 0))


class LocalHead(NamedTuple):
    """For S sites, and C channels in the two maps together."""

    weights: NDArray[np.int8]
    """(S,READINGS,C)"""
    scales: Floats
    """(S,READINGS) float32, from a sum of weighted features to a reading."""
    bias: Floats
    """(S,READINGS) float32."""
    expressions: Floats
    """(B,CUES,51) float32: what the last B sites' cues add to the blendshapes. B may be 0."""

    def refine(
        self, prediction: Prediction, maps: Sequence[Pixels], windows: Floats, model: ShapeModel
    ) -> None:
        """Correct the prediction's details in place, from two (n,h,w,c) maps of (n,4) windows."""
        details, (shallow, deep) = prediction.details, maps
        _refine(
            shallow,
            deep,
            windows,
            prediction.axes,
            prediction.translation,
            prediction.coefficients,
            details["move"],
            details["covered"],
            details.get("irises", _NO_IRISES),
            details.get("blendshapes", _NO_BLENDSHAPES),
            model.mean,
            model.basis,
            model.paths,
            model.contour_offsets,
            *self,
        )

    def check(self, model: ShapeModel, outputs: Outputs, channels: int) -> None:
        """Raise a ValueError unless it suits its layer. Kernels check no bounds."""
        if not ("move" in outputs and "covered" in outputs):
            raise ValueError("a layer lacks the outputs that its local head corrects")
        sites = model.tracked + 2 * ("irises" in outputs)
        require("local weights", self.weights, np.int8, (sites, READINGS, channels))
        require("local scales", self.scales, np.float32, (sites, READINGS))
        require("local bias", self.bias, np.float32, (sites, READINGS))
        if "blendshapes" in outputs:
            require("local expressions", self.expressions, np.float32, expressions_shape(outputs))
        elif self.expressions.shape != expressions_shape(outputs):
            raise ValueError("a local head corrects blendshapes that its layer does not give")


def expressions_shape(outputs: Outputs) -> tuple[int, int, int]:
    """The built-in points and the irises give the cues, so a new scheme keeps what they tell."""
    if "blendshapes" not in outputs:
        return 0, CUES, 0
    return BUILT_IN_COUNT + 2 * ("irises" in outputs), CUES, outputs.columns["blendshapes"].size


@small_kernel
def _refine(
    shallow: Pixels,
    deep: Pixels,
    windows: Floats,
    axes: Floats,
    translation: Floats,
    coefficients: Floats,
    moves: Floats,
    covered: Floats,
    irises: Floats,
    blendshapes: Floats,
    mean: Floats,
    basis: Floats,
    paths: Integers,
    contour_offsets: Floats,
    weights: NDArray[np.int8],
    scales: Floats,
    bias: Floats,
    expressions: Floats,
) -> None:
    landmarks, tracked = len(paths), len(weights) - irises.shape[1]
    sites, readings = np.empty((len(weights), 2)), np.empty(READINGS)
    features, first_cued = np.empty(weights.shape[2], np.int16), len(weights) - len(expressions)
    scale, rotation = nearest_rotations(axes)
    for face in range(len(windows)):
        head = synthesize(mean, basis, coefficients[face], len(mean))
        project(scale[face], rotation[face], translation[face], head, sites[:tracked])
        for eye in range(irises.shape[1]):
            for axis in range(2):
                middle = mean_over(sites[:tracked, axis], EYE_POINTS[eye])
                sites[tracked + eye, axis] = middle + irises[face, eye, axis]
        on_outline = slide(rotation[face], head, paths, contour_offsets)
        project(scale[face], rotation[face], translation[face], on_outline, sites[:landmarks])

        centre_x, centre_y = windows[face, 0], windows[face, 1]
        a, b = windows[face, 2], windows[face, 3]
        for site in range(len(sites)):
            x, y = sites[site, 0] - centre_x, sites[site, 1] - centre_y
            if site < landmarks:
                x, y = x + moves[face, site, 0], y + moves[face, site, 1]
            u, v = (a * x + b * y) / (a * a + b * b), (a * y - b * x) / (a * a + b * b)
            _read(shallow, face, u, v, features, 0)
            _read(deep, face, u, v, features, shallow.shape[3])
            for reading in range(READINGS):
                total = np.int32(0)
                for channel in range(len(features)):
                    product = np.int32(features[channel]) * weights[site, reading, channel]
                    total = np.int32(total + product)
                readings[reading] = total * scales[site, reading] + bias[site, reading]

            share = MOVE_UNIT / (1 + math.exp(-readings[GATE]))
            u, v = share * readings[MOVE_X], share * readings[MOVE_Y]
            if site < landmarks:
                moves[face, site, 0] += a * u - b * v
                moves[face, site, 1] += b * u + a * v
                covered[face, site] += readings[COVERED]
            elif site >= tracked:
                irises[face, site - tracked, 0] += a * u - b * v
                irises[face, site - tracked, 1] += b * u + a * v
            for cue in range(CUES if site >= first_cued else 0):
                strength, row = readings[FIRST_CUE + cue], np.uint64(site - first_cued)
                for shape in range(expressions.shape[2]):
                    blendshapes[face, shape] += strength * expressions[row, cue, shape]


@kernel
def _read(maps: Pixels, face: int, u: float, v: float, into: NDArray[np.int16], first: int) -> None:
    """Interpolate one face's map at a place in its window, and write that from `first` on."""
    _, rows, columns, channels = maps.shape
    x, y = (u + 0.5) * columns - 0.5, (v + 0.5) * rows - 0.5
    # A comparison with NaN is false, so that too ends within the map.
    x, y = min(x, columns - 1) if x > 0 else 0.0, min(y, rows - 1) if y > 0 else 0.0
    left, top = int(x), int(y)
    right, bottom = min(left + 1, columns - 1), min(top + 1, rows - 1)
    across, down = np.float32(x - left), np.float32(y - top)
    steps, half = np.float32(FEATURE_STEPS), np.float32(0.5)
    for channel in range(channels):
        top_left = np.float32(maps[face, top, left, channel])
        top_right = np.float32(maps[face, top, right, channel])
        bottom_left = np.float32(maps[face, bottom, left, channel])
        bottom_right = np.float32(maps[face, bottom, right, channel])
        above = top_left + across * (top_right - top_left)
        below = bottom_left + across * (bottom_right - bottom_left)
        into[np.uint64(first + channel)] = np.int32(steps * (above + down * (below - above)) + half)
