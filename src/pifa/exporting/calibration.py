"""`detection.calibration` in a graph."""

import torch
from torch import Tensor

from pifa.detection import calibration
from pifa.detection.calibration import Calibration, Evidence


def company_of(side: Tensor, score: Tensor, sides: Tensor, scores: Tensor) -> Tensor:
    """How many of all the candidates, apart from this one, are sure and of a similar size."""
    ratio = calibration._SIMILAR_SIZE
    is_company = (scores > calibration._SURE) & (sides >= side / ratio) & (sides <= side * ratio)
    return is_company.float().sum() - (score > calibration._SURE).float()


def calibrated_score(
    weights: Calibration, detector: Tensor, aligner: Tensor, company: Tensor, room: Tensor
) -> Tensor:
    """`Calibration.score` of `Evidence.of` the same arguments."""
    terms = {
        "detector": _log_odds(detector),
        "aligner": _log_odds(aligner),
        "company": company.log1p(),
        "room": (room / (1 + company) / calibration._USUAL_ROOM).clamp(min=1).log(),
    }
    total = torch.tensor(weights.bias)
    for name in Evidence._fields:
        total = total + getattr(weights, name) * terms[name]
    return total.sigmoid()


def _log_odds(chance: Tensor) -> Tensor:
    chance = chance.clamp(1 - calibration._SUREST, calibration._SUREST)
    return (chance / (1 - chance)).log()
