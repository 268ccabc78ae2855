"""Fit a search's score, on scenes that the detector has not learned from."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from pifa import Model
from pifa.detection.calibration import Calibration, Evidence
from pifa.imaging.picture import Picture
from pifa.sightings import examined
from recipes.data.scenes import Scene

_MIN_FACE, _MIN_SCORE = 24, 0.05  # both are low, so that the fit holds for a lenient search too
_RIDGE = 0.01


def judged_candidates(model: Model, scenes: list[Scene]) -> Iterator[tuple[Evidence, bool]]:
    """Each candidate's evidence, and whether it is a face. Doubtful ones are left out."""
    for scene in scenes:
        picture = Picture.of(scene.decode())
        candidates = model.detector(picture, _MIN_FACE, _MIN_SCORE)
        is_face, is_doubtful = (s.holds(candidates.boxes) for s in (scene.faces, scene.doubtful))
        for i, (evidence, _) in enumerate(examined(model, picture, candidates)):
            if is_face[i] or not is_doubtful[i]:
                yield evidence, bool(is_face[i])


def fit_calibration(model: Model, scenes: list[Scene]) -> Calibration:
    """By logistic regression."""
    evidence, is_face = map(np.array, zip(*judged_candidates(model, scenes), strict=True))
    signed = np.c_[np.ones(len(evidence)), evidence] * np.where(is_face, 1, -1)[:, None]

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, -signed @ weights).sum() + _RIDGE * weights @ weights

    return Calibration(*minimize(loss, Calibration()).x.round(3).tolist())
