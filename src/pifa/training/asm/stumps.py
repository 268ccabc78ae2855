"""Boost one point's classifier from Haar-like features, by Newton steps on the logistic loss."""

import numpy as np

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.asm.haar import EMPTY, PLANES, REACH, REGION
from pifa.asm.search import VOTES_PER_LOGIT
from pifa.compiled import kernel

_OFFSETS = np.arange(1, 2 * REACH, 2)  # where a patch's rectangles lie, along each axis
_PLACES = (_OFFSETS[:, None] * REGION + _OFFSETS).ravel()
_PER_ROUND, _RATE, _DAMPING = 4, 0.5, 8.0


def boost(planes: Pixels, patches: Integers, positive: Flags, count: int) -> tuple[Integers, float]:
    """(count,4) stumps and a bias. `patches` (n,3) are each an image, and its middle's x and y."""
    values = _gather(planes, patches, _OFFSETS)
    places = np.c_[REGION**2 * np.arange(PLANES)[:, None] + _PLACES, np.full(PLANES, EMPTY)]
    some = values[:, :, :3000].astype(np.float32)
    means = some.mean(axis=2, keepdims=True)
    covariances = (some - means) @ (some - means).mT / some.shape[2]
    own = covariances.diagonal(axis1=1, axis2=2)
    inverse_deviations = 1 / np.sqrt(own[:, None] + own[:, :, None] - 2 * covariances + 16)

    bias = float(np.log(positive.mean() / (1 - positive.mean())))
    odds, truth = np.full(len(positive), np.exp(bias), np.float32), positive.astype(np.float32)
    stumps: list[tuple[int, int, int, int]] = []
    while len(stumps) < count:
        # Correlation with the gradient picks the features: a few planes' best pairs at a time.
        gradient = truth - odds / (1 + odds)
        sums = _correlate(values, np.rint(60 * (gradient - gradient.mean())).astype(np.int16))
        merits = ((sums[:, :, None] - sums[:, None]) * inverse_deviations).reshape(PLANES, -1)
        for plane in np.argsort(-merits.max(axis=1))[:_PER_ROUND]:
            first, second = divmod(merits[plane].argmax(), sums.shape[1])
            threshold, vote, base = _add_stump(
                values[plane, first], values[plane, second], truth, odds
            )
            stumps.append((places[plane, first], places[plane, second], threshold, vote))
            bias += base
    return np.array(stumps, np.int16), bias


@kernel
def _gather(planes: Pixels, patches: Integers, offsets: Integers) -> Pixels:
    """(PLANES,Q+1,n): each patch's rectangles, and last a zero."""
    values = np.zeros((PLANES, len(offsets) ** 2 + 1, len(patches)), np.uint8)
    for plane in range(PLANES):
        for i in range(len(patches)):
            patch = planes[patches[i, 0], plane, patches[i, 2] - REACH :, patches[i, 1] - REACH :]
            for row, y in enumerate(offsets):
                for column, x in enumerate(offsets):
                    values[plane, row * len(offsets) + column, i] = patch[y, x]
    return values


@kernel
def _correlate(values: Pixels, gradient: Integers) -> Floats:
    sums = np.empty(values.shape[:2], np.float32)
    for plane in range(PLANES):
        for place in range(values.shape[1]):
            total, row = 0, values[plane, place]
            for i in range(len(row)):
                total += int(np.int32(row[i]) * np.int32(gradient[i]))
            sums[plane, place] = np.int32(total)  # summed in 32 bits, twice as many at once
    return sums


@kernel
def _add_stump(
    first: Pixels, second: Pixels, truth: Floats, odds: Floats
) -> tuple[int, int, float]:
    """The best threshold, its vote, and what it adds to every logit. It updates the `odds`."""
    gradients, curvatures = np.zeros(511), np.zeros(511)
    for i in range(len(odds)):
        chance = odds[i] / (np.float32(1) + odds[i])
        slot = np.uint64(255 + np.int64(first[i]) - np.int64(second[i]))
        gradients[slot] += truth[i] - chance
        curvatures[slot] += chance * (1 - chance)
    gradient, curvature = gradients.sum(), curvatures.sum()
    below = weight = low = high = 0.0
    best, threshold = -1.0, 0
    for at in range(511):
        below, weight = below + gradients[at], weight + curvatures[at]
        left = below / (weight + _DAMPING)
        right = (gradient - below) / (curvature - weight + _DAMPING)
        if left * below + right * (gradient - below) > best:
            best, threshold = left * below + right * (gradient - below), at - 255
            low, high = _RATE * left, _RATE * right
    vote = round(VOTES_PER_LOGIT * min(max(high - low, -2), 2))
    failed, passed = np.float32(np.exp(low)), np.float32(np.exp(low + vote / VOTES_PER_LOGIT))
    for i in range(len(odds)):
        odds[i] *= passed if np.int16(first[i]) - np.int16(second[i]) > threshold else failed
    return threshold, vote, low
