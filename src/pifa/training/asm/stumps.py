"""Boost one point's classifier from Haar-like features, by Newton steps on the logistic loss.

A stump compares the difference of two rectangles' means with a threshold, and votes if it is more.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.asm.haar import EMPTY, PLANES, REACH, REGION
from pifa.asm.search import VOTES_PER_LOGIT
from pifa.compiled import kernel

_OFFSETS = np.arange(1, 2 * REACH, 2)  # where a patch's rectangles lie, along each axis
_IN_PLANE = (_OFFSETS[:, None] * REGION + _OFFSETS).ravel()
_PLACES = np.c_[REGION**2 * np.arange(PLANES)[:, None] + _IN_PLANE, np.full(PLANES, EMPTY)]
"""(PLANES,Q+1): where the search finds each rectangle, and last a zero for stumps that have one."""

_STUMPS_PER_ROUND = 4  # choosing features is the slow part, so one choice serves several planes
_LEARNING_RATE = 0.5
_DAMPING = 8.0  # is added to a Newton step's Hessian, so that few samples cannot give a large step
_MAX_VOTE = 2  # log odds
_SAMPLES_FOR_VARIANCE = 3000
_VARIANCE_FLOOR = 16  # keeps two rectangles that hardly differ from seeming well correlated
_GRADIENT_LEVELS = 60  # gradients are rounded to integers, whose sums over all patches fit 32 bits
_MAX_DIFFERENCE = 255


class Patches(NamedTuple):
    """n training samples."""

    crops: Integers
    """(n,): which crop each lies in."""
    middles: Integers
    """(n,2): its x and y there."""
    positive: Flags
    """(n,): whether it is centred on the point."""


def boost(planes: Pixels, patches: Patches, count: int) -> tuple[Integers, float]:
    """(count,4) stumps, in the columns that `asm.haar` names, and the log odds before any vote."""
    values = _gather(planes, patches.crops, patches.middles, _OFFSETS)
    inverse_deviations = _inverse_deviations(values)
    truth, share = patches.positive.astype(np.float32), patches.positive.mean()
    bias = float(np.log(share / (1 - share)))
    odds = np.full(len(truth), np.exp(bias), np.float32)

    stumps: list[tuple[int, int, int, int]] = []
    while len(stumps) < count:
        # In each plane, the best pair is the one whose difference correlates with the gradient.
        gradient = truth - odds / (1 + odds)
        rounded = np.rint(_GRADIENT_LEVELS * (gradient - gradient.mean())).astype(np.int16)
        sums = _correlate(values, rounded)
        merits = ((sums[:, :, None] - sums[:, None]) * inverse_deviations).reshape(PLANES, -1)
        for plane in np.argsort(-merits.max(axis=1))[:_STUMPS_PER_ROUND]:
            first, second = divmod(merits[plane].argmax(), sums.shape[1])
            threshold, vote, base = _add_stump(
                values[plane, first], values[plane, second], truth, odds
            )
            stumps.append((_PLACES[plane, first], _PLACES[plane, second], threshold, vote))
            bias += base
    return np.array(stumps, np.int16), bias


def _inverse_deviations(values: Pixels) -> Floats:
    """(PLANES,Q+1,Q+1): one over the standard deviation of each pair's difference."""
    some = values[:, :, :_SAMPLES_FOR_VARIANCE].astype(np.float32)
    means = some.mean(axis=2, keepdims=True)
    covariances = (some - means) @ (some - means).mT / some.shape[2]
    variances = covariances.diagonal(axis1=1, axis2=2)
    of_differences = variances[:, None] + variances[:, :, None] - 2 * covariances
    return np.asarray(1 / np.sqrt(of_differences + _VARIANCE_FLOOR))


@kernel
def _gather(planes: Pixels, crops: Integers, middles: Integers, offsets: Integers) -> Pixels:
    """(PLANES,Q+1,n): the means of each patch's rectangles, and last a zero."""
    values = np.zeros((PLANES, len(offsets) ** 2 + 1, len(crops)), np.uint8)
    for plane in range(PLANES):
        for i in range(len(crops)):
            patch = planes[crops[i], plane, middles[i, 1] - REACH :, middles[i, 0] - REACH :]
            for row, y in enumerate(offsets):
                for column, x in enumerate(offsets):
                    values[plane, row * len(offsets) + column, i] = patch[y, x]
    return values


@kernel
def _correlate(values: Pixels, gradient: Integers) -> Floats:
    """(PLANES,Q+1): each rectangle's dot product with the gradient."""
    sums = np.empty(values.shape[:2], np.float32)
    for plane in range(PLANES):
        for place in range(values.shape[1]):
            total, row = 0, values[plane, place]
            for i in range(len(row)):
                total += int(np.int32(row[i]) * np.int32(gradient[i]))
            # Keeping only 32 bits lets the compiler sum in 32, and so twice as many at once.
            sums[plane, place] = np.int32(total)
    return sums


@kernel
def _add_stump(
    first: Pixels, second: Pixels, truth: Floats, odds: Floats
) -> tuple[int, int, float]:
    """The best threshold, its vote, and what it adds to all log odds. It updates the `odds`."""
    # Histograms over the difference let one sweep try every threshold.
    gradients, hessians = np.zeros(2 * _MAX_DIFFERENCE + 1), np.zeros(2 * _MAX_DIFFERENCE + 1)
    for i in range(len(odds)):
        chance = odds[i] / (np.float32(1) + odds[i])
        slot = np.uint64(_MAX_DIFFERENCE + np.int64(first[i]) - np.int64(second[i]))
        gradients[slot] += truth[i] - chance
        hessians[slot] += chance * (1 - chance)

    gradient, hessian = gradients.sum(), hessians.sum()
    gradient_below = hessian_below = low = high = 0.0
    best_gain, threshold = -1.0, 0
    for at in range(len(gradients)):
        gradient_below += gradients[at]
        hessian_below += hessians[at]
        step_below = gradient_below / (hessian_below + _DAMPING)
        step_above = (gradient - gradient_below) / (hessian - hessian_below + _DAMPING)
        gain = step_below * gradient_below + step_above * (gradient - gradient_below)
        if gain > best_gain:
            best_gain, threshold = gain, at - _MAX_DIFFERENCE
            low, high = _LEARNING_RATE * step_below, _LEARNING_RATE * step_above

    vote = round(VOTES_PER_LOGIT * min(max(high - low, -_MAX_VOTE), _MAX_VOTE))
    failed, passed = np.float32(np.exp(low)), np.float32(np.exp(low + vote / VOTES_PER_LOGIT))
    for i in range(len(odds)):
        odds[i] *= passed if np.int16(first[i]) - np.int16(second[i]) > threshold else failed
    return threshold, vote, low
