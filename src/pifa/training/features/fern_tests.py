"""Choose a fern's tests by their correlation with the residuals (Cao et al. 2012)."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.cascade.ferns import DEPTH
from pifa.compiled import kernel
from pifa.training.features.problem import Problem

_POOL_SIZE = 320  # features. The search over their pairs grows with the square of this
_SAMPLES_FOR_PAIRS, _SAMPLES_FOR_THRESHOLDS = 6000, 512
_THRESHOLD_QUANTILES = 0.25, 0.75  # near the median, so that no leaf is left almost empty
_VARIANCE_FLOOR = 4  # keeps two features that hardly differ from seeming well correlated
_CACHED_ROWS = 64


class FernTests(NamedTuple):
    """A sample passes a test if the first feature exceeds the second by more than the threshold."""

    pairs: Integers
    """(DEPTH,2) features, by their index in the pool."""
    thresholds: Integers
    """(DEPTH,)"""


class FeaturePool:
    """The features that one zone's tests are chosen from.

    Attributes:
        features: (P,) indices of some of the zone's features, and of all those of the state.
        values: (P,n): those features of every sample.
        votes: (n,): the zone's share of each sample's vote.
        typical_vote: That share where it is not zero, as a mean that is weighted by itself.
    """

    def __init__(
        self,
        problem: Problem,
        in_zone: Flags,
        order: Integers,
        votes: Floats,
        rng: np.random.Generator,
    ) -> None:
        some = np.sort(rng.permutation(np.flatnonzero(in_zone))[:_POOL_SIZE])
        self.features = np.r_[some, np.flatnonzero(problem.owners < 0)]
        self.values = _gather(problem.features, order, self.features)
        self.votes = votes
        self.typical_vote = float(votes @ votes / votes.sum())
        covariance = np.cov(self.values[:, np.flatnonzero(votes)[:_SAMPLES_FOR_PAIRS]], bias=True)
        of_differences = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
        self._inverse_deviations = (1 / np.sqrt(of_differences + _VARIANCE_FLOOR)).astype(
            np.float32
        )

    def choose_tests(
        self, residuals: Floats, weights: Floats, rng: np.random.Generator
    ) -> FernTests:
        """The pairs whose differences correlate best with random projections of (n,O) residuals."""
        first = rng.integers(max(len(residuals) - _SAMPLES_FOR_PAIRS, 0) + 1)
        rows = slice(first, first + _SAMPLES_FOR_PAIRS)
        residuals, values = residuals[rows], self.values[:, rows]
        weights = (weights[rows] * self.votes[rows])[:, None]
        # Using samples' residuals as the directions favours those in which the error is largest.
        projected = residuals @ residuals[rng.integers(len(residuals), size=DEPTH)].T
        mean = (weights * projected).sum(axis=0) / (weights.sum() + 1e-9)
        covariances = values.astype(np.float32) @ (weights * (projected - mean))
        pairs = _best_pairs(covariances.T.copy(), self._inverse_deviations)

        few = values[:, :_SAMPLES_FOR_THRESHOLDS]
        differences = np.sort(few[pairs[:, 0]].astype(np.int16) - few[pairs[:, 1]])
        ranks = (differences.shape[1] * rng.uniform(*_THRESHOLD_QUANTILES, DEPTH)).astype(int)
        return FernTests(pairs, thresholds=differences[np.arange(DEPTH), ranks])

    def leaves_reached(self, tests: FernTests) -> Pixels:
        """(n,): each sample's leaf."""
        return _descend(self.values, tests.pairs, tests.thresholds)


@kernel
def _gather(features: Pixels, rows: Integers, columns: Integers) -> Pixels:
    """`features[rows][:, columns].T`, in blocks of rows that stay in the processor's cache."""
    values = np.empty((len(columns), len(rows)), np.uint8)
    for first in range(0, len(rows), _CACHED_ROWS):
        for j, column in enumerate(columns):
            for i in range(first, min(first + _CACHED_ROWS, len(rows))):
                values[j, i] = features[rows[i], column]
    return values


@kernel
def _best_pairs(covariances: Floats, inverse_deviations: Floats) -> Integers:
    """For each row of (DEPTH,P) covariances, the best pair of features that no other has used."""
    pairs, used = np.zeros((DEPTH, 2), np.int64), np.zeros(covariances.shape[1], np.bool_)
    for test in range(DEPTH):
        row, best = covariances[test], np.float32(0)
        for i in range(len(row)):
            for j in range(0 if used[i] else i):
                correlation = abs(row[i] - row[j]) * inverse_deviations[i, j]
                if correlation > best and not used[j]:
                    best, pairs[test, 0], pairs[test, 1] = correlation, i, j
        used[pairs[test, 0]] = used[pairs[test, 1]] = True
    return pairs


@kernel
def _descend(values: Pixels, pairs: Integers, thresholds: Integers) -> Pixels:
    reached = np.zeros(values.shape[1], np.uint8)
    for test in range(DEPTH):
        first, second, threshold = values[pairs[test, 0]], values[pairs[test, 1]], thresholds[test]
        for i in range(len(reached)):
            reached[i] = 2 * reached[i] + (np.int16(first[i]) - np.int16(second[i]) > threshold)
    return reached
