"""Fit a search's score, on scenes that the detector has not learned from."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from pifa import Model
from pifa.detection.calibration import Calibration, Evidence
from pifa.imaging.picture import Picture
from pifa.sightings import examined
from recipes.data.scenes import Scene, Squares

_MIN_FACE, _MIN_SCORE = 24, 0.15  # both are low, so that the fit holds for a lenient search too
_RIDGE = 0.01
# The room's weight is not fitted: among the scenes, only crowds are large. If a photo holds as many
# faces however large it is, the odds of each place fall in step with the room.
_BOUNDS = Calibration(
    bias=(-9, 9), detector=(0.3, 3), aligner=(0, 3), company=(0, 1), room=(-1, -1)
)


def judged_candidates(model: Model, scenes: list[Scene]) -> Iterator[tuple[Evidence, bool]]:
    """Each candidate's evidence, and whether it is a face. Doubtful ones are left out."""
    for scene in scenes:
        picture = Picture.of(scene.decode())
        candidates = model.detector(picture, _MIN_FACE, _MIN_SCORE)
        is_face, is_doubtful = (s.holds(candidates.boxes) for s in (scene.faces, scene.doubtful))
        found = Squares.none()
        for i, (evidence, _) in enumerate(examined(model, picture, candidates)):
            box = candidates.boxes[i : i + 1]
            # A second find of one face is dropped later, whatever it scores.
            if not (is_face[i] and found.holds(box)[0]) and (is_face[i] or not is_doubtful[i]):
                yield evidence, bool(is_face[i])
            if is_face[i]:
                found = Squares.concatenate([found, Squares.of(box)])


def fit_calibration(model: Model, scenes: list[Scene]) -> Calibration:
    """By logistic regression."""
    evidence, is_face = map(np.array, zip(*judged_candidates(model, scenes), strict=True))
    signed = np.c_[np.ones(len(evidence)), evidence] * np.where(is_face, 1, -1)[:, None]

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, -signed @ weights).sum() + _RIDGE * weights @ weights

    return Calibration(*minimize(loss, Calibration(room=-1), bounds=_BOUNDS).x.round(3).tolist())
