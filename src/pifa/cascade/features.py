"""The paper's regressors: features round the current landmarks, and a mapping to an update."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.cascade.ferns import Ferns
from pifa.cascade.hog import Hog
from pifa.cascade.linear import Linear
from pifa.cascade.probes import Probes
from pifa.cascade.regressor import Estimate, Prediction
from pifa.compiled import kernel
from pifa.geometry.pose import upright_axis
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.outputs import STATE_AND_SCORE, Outputs, to_image

# The columns of an output that a layer does not give.
_NO_COLUMNS, _NO_AXES = np.empty(0, np.int64), np.empty((0, 3), np.int64)


@dataclass(frozen=True)
class FeatureRegressor:
    """Its pose and shape outputs are updates, which are added to the state (PIFA, Eq. 6 and 8).

    Its window is a millimetre wide, so lengths are millimetres on the upright face. It may give
    any of the outputs, and updates for only the first few modes.
    """

    features: Hog | Probes
    mapping: Linear | Ferns
    outputs: Outputs
    reach: ClassVar[None] = None

    def __call__(self, picture: Picture, estimate: Estimate) -> Prediction:
        values = self.mapping(self.features(picture, estimate), estimate)
        return apply_update(self.outputs, values, estimate.state)

    def check(self, model: ShapeModel) -> None:
        """Raise a ValueError unless this suits the shape model."""
        self.features.check(model)
        self.mapping.check(model, len(self.features.owners(model)), self.outputs.length)


def apply_update(outputs: Outputs, values: Floats, state: FaceState) -> Prediction:
    """The state with a mapping's (n,O) values added. Without a score among them, it is 1."""
    columns = outputs.columns
    axes, translation, coefficients, scores, decoded = _apply_update(
        values,
        state.scale,
        state.rotation,
        state.translation,
        state.coefficients,
        outputs.pairs,
        outputs.probabilities,
        columns.get("axes", _NO_AXES),
        columns.get("translation", _NO_COLUMNS),
        columns.get("coefficients", _NO_COLUMNS),
        int(columns.get("score", -1)),
    )
    details = {
        name: decoded.take(columns[name], 1) for name in columns if name not in STATE_AND_SCORE
    }
    return Prediction(axes, translation, coefficients, scores, details)


@kernel
def _apply_update(
    values: Floats,
    scale: Floats,
    rotation: Floats,
    translation: Floats,
    coefficients: Floats,
    pairs: Integers,
    probabilities: Integers,
    axes_columns: Integers,
    translation_columns: Integers,
    coefficient_columns: Integers,
    score_column: int,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    faces = len(values)
    windows = np.empty((faces, 4))
    for face in range(faces):
        windows[face, 0], windows[face, 1] = translation[face, 0], translation[face, 1]
        windows[face, 2], windows[face, 3] = upright_axis(scale[face], rotation[face])
    decoded = to_image(values, windows, pairs, probabilities)

    axes, new_translation = np.empty((faces, 2, 3)), np.empty((faces, 2))
    new_coefficients, scores = np.empty(coefficients.shape), np.empty(faces)
    for face in range(faces):
        for row in range(2):
            for axis in range(3):
                update = decoded[face, axes_columns[row, axis]] if len(axes_columns) else 0.0
                axes[face, row, axis] = scale[face] * rotation[face, row, axis] + update
            # The window is centred on the old translation, so decoding has already added that.
            new_translation[face, row] = (
                decoded[face, translation_columns[row]]
                if len(translation_columns)
                else translation[face, row]
            )
        for mode in range(coefficients.shape[1]):
            is_given = mode < len(coefficient_columns)
            update = decoded[face, coefficient_columns[mode]] if is_given else 0.0
            new_coefficients[face, mode] = coefficients[face, mode] + update
        scores[face] = decoded[face, score_column] if score_column >= 0 else 1.0
    return axes, new_translation, new_coefficients, scores, decoded
