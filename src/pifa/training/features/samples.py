"""A cascade's estimates of many starts in many images, moved on one layer at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.cascade.features import FeatureRegressor, apply_update
from pifa.cascade.hog import Hog
from pifa.cascade.probes import Probes
from pifa.cascade.regressor import Estimate, Regressor
from pifa.geometry.shape_model import ShapeModel
from pifa.imaging.picture import Picture
from pifa.outputs import Outputs


@dataclass
class Samples:
    """Every image has the same number of starts, and they follow each other in `estimate`."""

    shape_model: ShapeModel
    images: list[Pixels]
    estimate: Estimate

    def describe(self, features: Hog | Probes) -> Pixels:
        """(n,D): each sample's features, at its present estimate."""
        count = len(self.estimate.points)
        described = np.empty((count, len(features.owners(self.shape_model))), np.uint8)
        starts = count // len(self.images)
        for i, image in enumerate(self.images):
            rows = slice(i * starts, (i + 1) * starts)
            described[rows] = features(Picture.of(image), self.estimate[rows])
        return described

    def advance(self, outputs: Outputs, values: Floats) -> None:
        """Move the estimates by a regressor's (n,O) values."""
        values = np.ascontiguousarray(values, np.float64)
        prediction = apply_update(outputs, values, self.estimate.state)
        self.estimate = prediction.estimate(self.shape_model)

    def apply(self, regressors: Sequence[Regressor]) -> None:
        """Run these regressors on all the samples, in turn."""
        for regressor in regressors:
            assert isinstance(regressor, FeatureRegressor)
            features = self.describe(regressor.features)
            self.advance(regressor.outputs, regressor.mapping(features, self.estimate))
