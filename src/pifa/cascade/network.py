"""A regressor that is a small network, and gives both of a layer's updates."""

import math
from dataclasses import dataclass

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.cascade.regressor import COVERED, DETAILS, MOVE_X, MOVE_Y, NEVER, TURNED, Estimate, Update
from pifa.cascade.upright import check_crop, upright_crops
from pifa.compiled import kernel, long_kernel
from pifa.geometry.shape_model import ShapeModel
from pifa.imaging.contrast import standardize
from pifa.imaging.picture import Picture
from pifa.storage.network import Network

# The network's values, all in its window's coordinates: the projection's eight, the score's
# logit, the K coefficients, and then each point's details, if it gives any.
SCORE, SHAPE = 8, 9


@dataclass(frozen=True)
class NetworkRegressor:
    """Looks at the face set upright and centred by the current estimate."""

    network: Network
    size: int
    """The crop's side in pixels."""
    zoom: float
    """The window's side, as a multiple of the landmarks' longer side."""
    reach: float = NEVER

    def __call__(self, picture: Picture, estimate: Estimate) -> Update:
        projections, coefficients, points, _ = estimate
        windows, crops = _look(*picture, projections, points, self.zoom, self.size)
        outputs = self.network.run_bound(crops) if len(crops) == 1 else self.network(crops)
        return Update(*_decode(outputs, windows, projections, coefficients))

    def check(self, model: ShapeModel) -> None:
        """Raise a ValueError unless this suits the shape model."""
        count, modes = len(model.paths), len(model.basis)
        check_crop(self.size, self.zoom)
        self.network.check(
            self.size, (1, 1, SHAPE + modes), (1, 1, SHAPE + modes + DETAILS * count)
        )


@long_kernel
def _look(
    pixels: Pixels, bgr: bool, projections: Floats, points: Floats, zoom: float, size: int
) -> tuple[Floats, Pixels]:
    windows, crops = upright_crops(pixels, bgr, projections, points, zoom, size)
    standardize(crops)
    return windows, crops


@kernel
def _decode(
    outputs: Floats, windows: Floats, projections: Floats, coefficients: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """An update's fields: the way from the estimate to what the network saw, in the image."""
    faces, modes = coefficients.shape
    count = (outputs.shape[3] - SHAPE - modes) // DETAILS
    moves, reshapes = np.empty(projections.shape), np.empty(coefficients.shape)
    scores, details = np.empty(faces), np.empty((faces, count, DETAILS))
    for face in range(faces):
        values, a, b = outputs[face, 0, 0], windows[face, 2], windows[face, 3]
        for axis in range(4):
            u, v = values[axis], values[4 + axis]
            moves[face, 0, axis] = a * u - b * v - projections[face, 0, axis]
            moves[face, 1, axis] = b * u + a * v - projections[face, 1, axis]
        moves[face, 0, 3] += windows[face, 0]
        moves[face, 1, 3] += windows[face, 1]
        scores[face] = 1 / (1 + math.exp(-values[SCORE]))
        for mode in range(modes):
            reshapes[face, mode] = values[SHAPE + mode] - coefficients[face, mode]
        for i in range(count):
            at = SHAPE + modes + DETAILS * i
            u, v = values[at + MOVE_X], values[at + MOVE_Y]
            details[face, i, MOVE_X], details[face, i, MOVE_Y] = a * u - b * v, b * u + a * v
            details[face, i, TURNED] = values[at + TURNED]
            details[face, i, COVERED] = values[at + COVERED]
    return moves, reshapes, scores, details
