"""One score from the detector's and the aligner's evidence: the chance that a find is a face."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

_USUAL_ROOM = 300  # how many times a small face fits into an ordinary photo
_SUREST = 0.9995  # no network's word counts for more, either way
_SURE, _SIMILAR_SIZE = 0.6, 1.65  # the score and the ratio of sides that make a candidate company


class Evidence(NamedTuple):
    """What is known of one candidate. Each field is a term of the log odds."""

    detector: float
    aligner: float
    company: float
    """Faces come in groups, whose members are about the same size."""
    room: float
    """The larger a photo is beside its faces, the more places it has for a mistake."""

    @staticmethod
    def of(detector_score: float, aligner_score: float, company: int, room: float) -> "Evidence":
        """`room` is the image's area over the candidate's."""
        return Evidence(
            detector=log_odds(detector_score),
            aligner=log_odds(aligner_score),
            company=math.log1p(company),
            room=math.log(max(room / (1 + company) / _USUAL_ROOM, 1)),
        )


class Calibration(NamedTuple):
    """A logistic regression on `Evidence`. The defaults suit an aligner of unknown scores."""

    bias: float = -2.0
    detector: float = 2.0
    aligner: float = 1.0
    company: float = 0.0
    room: float = -2.0

    def score(self, evidence: Evidence) -> float:
        total = (
            self.bias
            + self.detector * evidence.detector
            + self.aligner * evidence.aligner
            + self.company * evidence.company
            + self.room * evidence.room
        )
        return _chance(total)

    def least_detector_score(self, min_score: float) -> float:
        """Without company, a candidate under this misses `min_score` however it is aligned."""
        wanted = log_odds(min_score) - self.bias - self.aligner * log_odds(1)
        return _chance(wanted / self.detector)


def companies(sides: list[float], scores: list[float]) -> list[int]:
    """For each candidate, how many sure others there are of a similar size."""
    sure = sorted(side for side, score in zip(sides, scores, strict=True) if score > _SURE)
    return [
        bisect_right(sure, side * _SIMILAR_SIZE)
        - bisect_left(sure, side / _SIMILAR_SIZE)
        - (score > _SURE)
        for side, score in zip(sides, scores, strict=True)
    ]


def _chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1 - _SUREST), _SUREST)
    return math.log(chance / (1 - chance))
