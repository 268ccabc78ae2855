"""Learn ferns by gradient boosting (PIFA, section 3.2).

The leaves are cross-validated as they are learned: there is one set of leaves, and one of
residuals, for each of the K folds, and a set never learns from its fold. The model gets their mean.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.ferns import DEPTH, GRID, ZONES, Ferns, zone_weights
from pifa.compiled import kernel
from pifa.training.features.fern_tests import FeaturePool
from pifa.training.features.problem import Problem

_LEAVES = 2**DEPTH
_STEPS_PER_LEAF = 4  # rounding to a quarter of the typical leaf costs nothing, and zips well
_LARGEST_LEAF = 127  # fits an int8


def grid_zones(points: Floats, sites: Integers) -> Integers:
    """(T,): the cell of a grid over the frontal face that each of the `sites` lies in, or -1."""
    zones, frontal = np.full(len(points), -1), points[sites, :2]
    # Both small numbers keep the outermost sites inside the grid, even if all lie on one line.
    cells = GRID * 0.999 * (frontal - frontal.min(axis=0)) / (np.ptp(frontal, axis=0) + 1e-9)
    zones[sites] = cells.astype(int) @ (1, GRID)
    return zones


class Boosting(NamedTuple):
    """A `Learner` of ferns."""

    zones: Integers
    """(T,), as in `Ferns`."""
    ferns: int = 1
    """In each zone."""
    voters: int = 3
    """As in `Ferns`."""
    rate: float | None = None
    """The share of the residual that each fern corrects, after the one before it.

    With None, as in the paper, every zone learns the whole residual, and their votes are averaged.
    """
    smoothing: float = 30.0
    """A leaf is shrunk as if it also held so many samples with nothing to correct."""

    def __call__(self, problem: Problem, rng: np.random.Generator) -> tuple[Ferns, Floats]:
        # In a random order, any run of neighbouring samples is a fair sample of them all.
        order = rng.permutation(len(problem.targets))
        weights, folds = problem.weights[order].astype(np.float32), problem.folds[order]
        bias = np.average(problem.targets, axis=0, weights=problem.weights)
        centred = (problem.targets[order] - bias).astype(np.float32)
        residuals = centred[:, None].repeat(folds.max() + 1, axis=1)  # (n,K,O)
        pools = self._pools(problem, order, rng)

        pairs = np.zeros((ZONES, self.ferns, DEPTH, 2), np.uint16)
        thresholds = np.zeros((ZONES, self.ferns, DEPTH), np.int16)
        leaves = np.zeros((ZONES, self.ferns, _LEAVES, len(bias)), np.float32)
        for fern in range(self.ferns):
            to_learn = residuals if self.rate else residuals.copy()
            for zone, pool in pools.items():
                tests = pool.choose_tests(to_learn[:, 0], weights, rng)
                reached = pool.leaves_reached(tests)
                sums, counts = _sum_by_leaf(reached, to_learn, weights * pool.votes, folds)
                values = sums / (counts[..., None] + self.smoothing * pool.typical_vote)
                if self.rate:  # The zone's vote will scale its leaves down, so this undoes that.
                    values *= self.rate / pool.typical_vote
                _subtract(reached, residuals, pool.votes, values)
                pairs[zone, fern] = pool.features[tests.pairs]
                thresholds[zone, fern] = tests.thresholds
                leaves[zone, fern] = values.mean(axis=1)

        predictions = problem.targets.copy()
        predictions[order] -= residuals[np.arange(len(order)), folds]
        scales = _quantization_steps(leaves[list(pools)])
        ferns = Ferns(
            zones=self.zones,
            voters=self.voters,
            pairs=pairs,
            thresholds=thresholds,
            leaves=np.rint(leaves / scales).astype(np.int8),
            scales=scales.astype(np.float64),
            bias=bias,
        )
        return ferns, predictions

    def _pools(
        self, problem: Problem, order: Integers, rng: np.random.Generator
    ) -> dict[int, FeaturePool]:
        """The features of each zone that ever votes, for the samples in this order."""
        votes = zone_weights(problem.estimate.facing, self.zones, self.voters)[order]
        votes = np.ascontiguousarray(votes.T, np.float32)
        zone_of_feature = np.where(problem.owners >= 0, self.zones[problem.owners], -1)
        return {
            zone: FeaturePool(problem, zone_of_feature == zone, order, votes[zone], rng)
            for zone in range(ZONES)
            if votes[zone].any()
        }


def _quantization_steps(leaves: Floats) -> Floats:
    """(O,): what one unit of an int8 leaf stands for, in each output."""
    sizes = np.abs(leaves).reshape(-1, leaves.shape[-1])
    steps = np.maximum(sizes.mean(axis=0) / _STEPS_PER_LEAF, sizes.max(axis=0) / _LARGEST_LEAF)
    return np.asarray(steps + 1e-30)  # An output that is always zero must not divide by zero.


@kernel
def _sum_by_leaf(
    reached: Pixels, residuals: Floats, weights: Floats, folds: Integers
) -> tuple[Floats, Floats]:
    """Each leaf's weighted residuals (L,K,O) and weights (L,K). Set k leaves fold k out."""
    _, sets, outputs = residuals.shape
    rows = residuals.reshape(len(residuals), -1)
    # Summing by fold first takes one pass over the samples, with one long loop for each.
    fold_sums = np.zeros((sets, _LEAVES, sets * outputs), np.float32)
    fold_counts = np.zeros((sets, _LEAVES), np.float32)
    for i in range(len(rows)):
        fold, leaf, weight = folds[i], reached[i], weights[i]
        fold_counts[fold, leaf] += weight
        for j in range(rows.shape[1] if weight else 0):
            fold_sums[fold, leaf, j] += weight * rows[i, j]

    sums = np.zeros((_LEAVES, sets, outputs), np.float32)
    counts = np.zeros((_LEAVES, sets), np.float32)
    for fold in range(sets):
        for leaf in range(_LEAVES):
            for k in range(sets):
                if k != fold or sets == 1:
                    counts[leaf, k] += fold_counts[fold, leaf]
                    for j in range(outputs):
                        sums[leaf, k, j] += fold_sums[fold, leaf, k * outputs + j]
    return sums, counts


@kernel
def _subtract(reached: Pixels, residuals: Floats, votes: Floats, values: Floats) -> None:
    """Take from each sample's (K,O) residuals its vote times the `values` of its leaf."""
    rows, leaves = residuals.reshape(len(residuals), -1), values.reshape(len(values), -1)
    for i in range(len(rows)):
        leaf, vote = reached[i], votes[i]
        for j in range(rows.shape[1] if vote else 0):
            rows[i, j] -= vote * leaves[leaf, j]
