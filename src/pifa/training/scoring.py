"""How far off an estimate is, and the score that should tell it."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from pifa.arrays import Floats, Integers
from pifa.geometry.windows import box_sides, face_boxes


def relative_errors(points: Floats, wanted: Floats) -> Floats:
    """(n,): the mean distance between (n,T,2) points, over the face's side."""
    distances = np.abs((points - wanted).view(np.complex128)).mean(axis=(1, 2))
    return np.asarray(distances / box_sides(face_boxes(wanted)))


def calibrate_score(values: Floats, signs: Integers) -> Floats:
    """The gain and the shift that turn values into the log odds of their classes, 1 or -1."""

    def loss(line: Floats) -> float:
        return float(-log_expit(signs * (line[0] * values + line[1])).mean() + 1e-5 * line @ line)

    return np.asarray(minimize(loss, np.zeros(2)).x)
