"""Shape-indexed pixels, whose differences the paper's ferns test."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels, require
from pifa.cascade.regressor import Estimate
from pifa.compiled import kernel
from pifa.geometry.pose import upright_axis
from pifa.geometry.shape_model import ShapeModel
from pifa.imaging.picture import Picture


class Probes(NamedTuple):
    """D grey pixels, each at a fixed offset from a tracked point."""

    sites: Integers
    """(D,): the tracked point that each probe moves with."""
    offsets: Floats
    """(D,2): millimetres from it, in the upright face."""

    def __call__(self, picture: Picture, estimate: Estimate) -> Pixels:
        state, points = estimate.state, estimate.points
        return _probe(picture.pixels, state.scale, state.rotation, points, self.sites, self.offsets)

    def owners(self, model: ShapeModel) -> Integers:
        """(D,): the tracked point that each feature belongs to."""
        return self.sites

    def check(self, model: ShapeModel) -> None:
        require("sites", self.sites, np.int64, (None,), below=model.tracked)
        require("offsets", self.offsets, np.float32, (len(self.sites), 2))


@kernel
def _probe(
    pixels: Pixels,
    scale: Floats,
    rotation: Floats,
    points: Floats,
    sites: Integers,
    offsets: Floats,
) -> Pixels:
    greys = np.empty((len(points), len(sites)), np.uint8)
    for face in range(len(points)):
        a, b = upright_axis(scale[face], rotation[face])
        for i, site in enumerate(sites):
            x = points[face, site, 0] + a * offsets[i, 0] - b * offsets[i, 1]
            y = points[face, site, 1] + b * offsets[i, 0] + a * offsets[i, 1]
            # A probe outside the image reads its edge. NaN fails the tests, and reads pixel 0.
            column = int(min(x + 0.5, pixels.shape[1] - 1)) if x > 0 else 0
            row = int(min(y + 0.5, pixels.shape[0] - 1)) if y > 0 else 0
            pixel = pixels[row, column]
            greys[face, i] = (pixel[0] + 2 * pixel[1] + pixel[2]) >> 2
    return greys
