"""One score from the detector's and the aligner's evidence: the chance that a find is a face."""

import math
from typing import NamedTuple

_USUAL_ROOM = 300  # how many times a small face fits into an ordinary photo
_SUREST = 0.9995  # no network's word counts for more, either way


class Evidence(NamedTuple):
    """What is known of one candidate. Each field is a term of the log odds."""

    detector: float
    aligner: float
    room: float
    """The larger a photo is beside the face, the more places it has for a mistake."""

    @staticmethod
    def of(detector_score: float, aligner_score: float, room: float) -> "Evidence":
        """`room` is the image's area over the candidate's."""
        return Evidence(
            log_odds(detector_score), log_odds(aligner_score), math.log(max(room / _USUAL_ROOM, 1))
        )


class Calibration(NamedTuple):
    """A logistic regression on `Evidence`. The defaults suit an aligner of unknown scores."""

    bias: float = -2.0
    detector: float = 2.0
    aligner: float = 1.0
    room: float = -2.0

    def score(self, evidence: Evidence) -> float:
        total = self.bias + self.detector * evidence.detector + self.aligner * evidence.aligner
        return (1 + math.tanh((total + self.room * evidence.room) / 2)) / 2


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1 - _SUREST), _SUREST)
    return math.log(chance / (1 - chance))
