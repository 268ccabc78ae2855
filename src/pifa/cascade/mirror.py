"""What a layer's answer for a face's mirror image means for the face."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, require
from pifa.cascade.regressor import Prediction
from pifa.geometry.shape_model import ShapeModel
from pifa.outputs import LAYER_OUTPUTS

MIRRORED_WINDOW = np.array([-1.0, 1, 1, -1])
"""The signs that take a window into an image that is mirrored about x = 0."""
_NEGATED_X = np.array([-1.0, 1, 1])
_MIRRORED_AXES = np.outer(_NEGATED_X[:2], _NEGATED_X)  # x is negated in the image and in the head


class Mirror(NamedTuple):
    landmarks: Integers
    """(N,): each landmark's twin."""
    modes: Floats
    """(K,K): from a shape's coefficients to those of its mirror image."""

    @staticmethod
    def of(model: ShapeModel, twins: Integers) -> "Mirror":
        """`twins` (T,) pairs the model's tracked points."""
        mirrored = model.mean[: model.tracked] + model.basis[:, twins] * _NEGATED_X
        return Mirror(twins[: model.landmarks].astype(np.int64), model.coefficients_of(mirrored))

    def mean(self, plain: Prediction, twin: Prediction) -> Prediction:
        """The mean of a prediction and of one in the image that is mirrored about x = 0."""
        details: dict[str, Floats] = {
            name: (values + LAYER_OUTPUTS[name].mirrored(twin.details[name], self.landmarks)) / 2
            for name, values in plain.details.items()
        }
        return Prediction(
            axes=(plain.axes + twin.axes * _MIRRORED_AXES) / 2,
            translation=(plain.translation + twin.translation * _NEGATED_X[:2]) / 2,
            coefficients=(plain.coefficients + twin.coefficients @ self.modes) / 2,
            scores=(plain.scores + twin.scores) / 2,
            details=details,
        )

    def check(self, model: ShapeModel) -> None:
        """Raise a ValueError unless it suits the shape model."""
        count = model.landmarks
        require("mirror landmarks", self.landmarks, np.int64, (count,), below=count)
        if (self.landmarks[self.landmarks] != np.arange(count)).any():
            raise ValueError("the mirror landmarks are not in pairs")
        require("mirror modes", self.modes, np.float64, (model.modes, model.modes))
