"""How far off an alignment is, and the calibration of the score that should predict it."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from pifa.arrays import Floats, Integers
from pifa.geometry.windows import box_sides, face_boxes

FAILURE = 0.125
"""The mean error, over the face's side, from which an alignment has failed. It scores a half."""
_PENALTY = 1e-5  # keeps the gain finite when the two classes do not overlap


def relative_errors(points: Floats, wanted: Floats) -> Floats:
    """(n,): the mean distance between (n,T,2) points, over the face's side."""
    # The length of a complex number is several times faster than a norm over an axis of two.
    distances = np.abs((points - wanted).view(np.complex128)).mean(axis=(1, 2))
    return np.asarray(distances / box_sides(face_boxes(wanted)))


def calibrate_score(values: Floats, classes: Integers) -> Floats:
    """The gain and the shift that turn values into the log odds of their classes, 1 or -1.

    This is Platt scaling: a logistic regression on one feature.
    """

    def loss(line: Floats) -> float:
        gain, shift = line
        return float(-log_expit(classes * (gain * values + shift)).mean() + _PENALTY * line @ line)

    return np.asarray(minimize(loss, np.zeros(2)).x)
