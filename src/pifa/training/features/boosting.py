"""Learn ferns, with tests chosen by correlation (PIFA, section 3.2; Cao et al. 2012)."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.ferns import DEPTH, GRID, ZONES, Ferns, zone_weights
from pifa.compiled import kernel
from pifa.training.features.problem import Problem

_JUDGES = 6000  # samples that choose one fern's tests
_POOL = 320  # features that a zone's tests are chosen from
_STEPS_PER_LEAF = 4  # rounding to a quarter of the typical leaf costs nothing, and zips well


def grid_zones(points: Floats, sites: Integers) -> Integers:
    """(T,): the cell of a grid over the frontal face that each of the `sites` lies in, or -1."""
    zones, flat = np.full(len(points), -1), points[sites, :2]
    cells = (GRID * 0.999 * (flat - flat.min(axis=0)) / (np.ptp(flat, axis=0) + 1e-9)).astype(int)
    zones[sites] = cells @ (1, GRID)
    return zones


class Boosting(NamedTuple):
    zones: Integers
    """(T,), as in `Ferns`."""
    ferns: int = 1
    """In each zone."""
    voters: int = 3
    rate: float | None = None
    """How much of what is left each fern takes. None has all zones learn the whole, and average."""
    smoothing: float = 30.0
    """A leaf is shrunk as if it also held so many samples with nothing to correct."""

    def __call__(self, problem: Problem, rng: np.random.Generator) -> tuple[Ferns, Floats]:
        order, outputs = rng.permutation(len(problem.targets)), problem.targets.shape[1]
        shares = zone_weights(problem.estimate.facing, self.zones, self.voters)[order]
        shares = np.ascontiguousarray(shares.T, np.float32)
        weights, folds = problem.weights[order].astype(np.float32), problem.folds[order]
        bias = np.average(problem.targets, axis=0, weights=problem.weights)
        # One set of leaves, and of residuals, for each fold left out. The model is their mean.
        left = (
            (problem.targets[order] - bias).astype(np.float32)[:, None].repeat(folds.max() + 1, 1)
        )

        zones = [zone for zone in range(ZONES) if shares[zone].any()]
        pools = {zone: _Pool(problem, self.zones, zone, order, shares[zone], rng) for zone in zones}
        pairs = np.zeros((ZONES, self.ferns, DEPTH, 2), np.uint16)
        thresholds = np.zeros((ZONES, self.ferns, DEPTH), np.int16)
        leaves = np.zeros((ZONES, self.ferns, 2**DEPTH, outputs), np.float32)
        for fern in range(self.ferns):
            seen = left if self.rate else left.copy()
            for zone, pool in pools.items():
                tests, thresholds[zone, fern] = pool.choose_tests(seen, weights, rng)
                pairs[zone, fern] = pool.features[tests]
                reached = _descend(pool.values, tests, thresholds[zone, fern])
                sums, counts = _add_up(reached, seen, weights * shares[zone], folds)
                means = sums / (counts[..., None] + self.smoothing * pool.share)
                means *= self.rate / pool.share if self.rate else 1
                _subtract(reached, left, shares[zone], means)
                leaves[zone, fern] = means.mean(axis=1)

        held_out = problem.targets.copy()
        held_out[order] -= left[np.arange(len(left)), folds]
        sizes = np.abs(leaves[zones]).reshape(-1, outputs)
        scales = np.maximum(sizes.mean(axis=0) / _STEPS_PER_LEAF, sizes.max(axis=0) / 127) + 1e-30
        rounded, scales = np.rint(leaves / scales).astype(np.int8), scales.astype(np.float64)
        return Ferns(self.zones, self.voters, pairs, thresholds, rounded, scales, bias), held_out


class _Pool:
    """A zone's features, and the samples in which it votes."""

    def __init__(
        self,
        problem: Problem,
        zones: Integers,
        zone: int,
        order: Integers,
        shares: Floats,
        rng: np.random.Generator,
    ) -> None:
        own = np.flatnonzero((problem.owners >= 0) & (zones[problem.owners] == zone))
        self.features = np.r_[
            np.sort(rng.permutation(own)[:_POOL]), np.flatnonzero(problem.owners < 0)
        ]
        self.values = _gather(problem.features, order, self.features)
        self.shares = shares
        self.share = float(shares @ shares / shares.sum())
        """Its typical share of the vote."""
        covariance = np.cov(self.values[:, np.flatnonzero(shares)[:_JUDGES]], bias=True)
        variances = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
        self.inverse_deviations = (1 / np.sqrt(variances + 4)).astype(np.float32)

    def choose_tests(
        self, left: Floats, weights: Floats, rng: np.random.Generator
    ) -> tuple[Integers, Integers]:
        """The pairs whose differences correlate best with random directions of what is left."""
        first = rng.integers(max(len(left) - _JUDGES, 0) + 1)
        rows = slice(first, first + _JUDGES)
        residuals, counts = left[rows, 0], (weights[rows] * self.shares[rows])[:, None]
        # Mixing samples' own residuals favours the directions in which most is left.
        wanted = residuals @ residuals[rng.integers(len(residuals), size=DEPTH)].T
        wanted = counts * (wanted - (counts * wanted).sum(axis=0) / (counts.sum() + 1e-9))
        values = self.values[:, rows]
        tests = _best_pairs((values.astype(np.float32) @ wanted).T.copy(), self.inverse_deviations)
        differences = np.sort(
            values[tests[:, 0], :512].astype(np.int16) - values[tests[:, 1], :512]
        )
        ranks = (differences.shape[1] * rng.uniform(0.25, 0.75, DEPTH)).astype(int)
        return tests, differences[np.arange(DEPTH), ranks]


@kernel
def _gather(features: Pixels, rows: Integers, columns: Integers) -> Pixels:
    """`features[rows][:, columns].T`, in one pass."""
    values = np.empty((len(columns), len(rows)), np.uint8)
    for first in range(0, len(rows), 64):
        for j, column in enumerate(columns):
            for i in range(first, min(first + 64, len(rows))):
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
def _descend(values: Pixels, tests: Integers, thresholds: Integers) -> Pixels:
    """(n,): each sample's leaf."""
    reached = np.zeros(values.shape[1], np.uint8)
    for test in range(DEPTH):
        first, second, threshold = values[tests[test, 0]], values[tests[test, 1]], thresholds[test]
        for i in range(len(reached)):
            reached[i] = 2 * reached[i] + (np.int16(first[i]) - np.int16(second[i]) > threshold)
    return reached


@kernel
def _add_up(
    reached: Pixels, left: Floats, weights: Floats, folds: Integers
) -> tuple[Floats, Floats]:
    """Each leaf's weighted residuals (L,K,O) and weights (L,K), less each fold's own."""
    _, sets, outputs = left.shape
    rows = left.reshape(len(left), -1)
    sums = np.zeros((sets, 2**DEPTH, sets * outputs), np.float32)
    counts = np.zeros((sets, 2**DEPTH), np.float32)
    for i in range(len(rows)):
        fold, leaf, weight = folds[i], reached[i], weights[i]
        counts[fold, leaf] += weight
        for j in range(rows.shape[1] if weight else 0):
            sums[fold, leaf, j] += weight * rows[i, j]
    totals = np.zeros((2**DEPTH, sets, outputs), np.float32)
    members = np.zeros((2**DEPTH, sets), np.float32)
    for fold in range(sets):
        for leaf in range(2**DEPTH):
            for own in range(sets):
                if own != fold or sets == 1:
                    members[leaf, own] += counts[fold, leaf]
                    for j in range(outputs):
                        totals[leaf, own, j] += sums[fold, leaf, own * outputs + j]
    return totals, members


@kernel
def _subtract(reached: Pixels, left: Floats, shares: Floats, leaves: Floats) -> None:
    rows, votes = left.reshape(len(left), -1), leaves.reshape(len(leaves), -1)
    for i in range(len(rows)):
        leaf, share = reached[i], shares[i]
        for j in range(rows.shape[1] if share else 0):
            rows[i, j] -= share * votes[leaf, j]
