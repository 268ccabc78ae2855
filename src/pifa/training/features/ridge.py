"""Ridge regression in closed form (PIFA, Eq. 9).

All is solved from moments: the matrices [X'X | X'Y] of some samples' inputs X and targets Y. Those
of several groups simply add up, so cross-validation needs only one pass over the samples.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from pifa.arrays import Floats, Integers
from pifa.cascade.hog import UNIT
from pifa.cascade.linear import Linear, views_of
from pifa.training.features.problem import Problem

_CHUNK = 4096  # samples that are turned into floats at a time
_STRENGTHS = 2.0 * 3.0 ** np.arange(8)
# The state's values and the constant are few and not noisy, so they get little of the penalty.
_STATE_PENALTY, _CONSTANT_PENALTY = 0.01, 1e-5
_ROUNDING_PENALTY = 1e-4  # of the diagonal: float32 sums could otherwise make a matrix indefinite
_POOLING = 0.06  # what another view's samples count for: enough to carry a view with few faces
_STEPS_PER_WEIGHT = 5  # rounding to a fifth of the typical weight costs nothing, and zips well
_LARGEST_WEIGHT = 30_000  # fits an int16


class Ridge(NamedTuple):
    """A `Learner` of linear mappings."""

    views: int = 1
    """How many ranges of yaw get a matrix each."""
    strength: float | None = None
    """The paper's lambda, for HOG vectors of unit length. None chooses it on a held-out fold."""

    def __call__(self, problem: Problem, rng: np.random.Generator) -> tuple[Linear, Floats]:
        views, folds = views_of(problem.estimate.state.rotation, self.views), problem.folds
        centre = problem.features.mean(axis=0, dtype=np.float32)
        # These two are indexed by view, and then by fold.
        samples = [
            [np.flatnonzero((views == view) & (folds == fold)) for fold in range(folds.max() + 1)]
            for view in range(self.views)
        ]
        moments = np.array([[_moments(problem, centre, rows) for rows in view] for view in samples])

        of_all_views = moments.sum(axis=0)
        shares = np.r_[np.where(problem.owners < 0, _STATE_PENALTY, 1), _CONSTANT_PENALTY]
        penalties = (self.strength or _choose_strength(of_all_views, shares)) * shares

        solutions, predictions = [], np.empty(problem.targets.shape)
        for view_moments, view_samples in zip(moments, samples, strict=True):
            view_moments += _POOLING * (of_all_views - view_moments)
            total = view_moments.sum(axis=0)
            solutions.append(solution := _solve(total, penalties))
            for fold_moments, rows in zip(view_moments, view_samples, strict=True):
                if len(view_moments) > 1 and len(rows):
                    solution = _solve(total - fold_moments, penalties)
                for chunk in _chunks(rows):
                    predictions[chunk] = _inputs(problem, centre, chunk) @ solution
        return _quantized(np.array(solutions), centre), predictions


def _chunks(rows: Integers) -> list[Integers]:
    return np.split(rows, range(_CHUNK, len(rows), _CHUNK))


def _inputs(problem: Problem, centre: Floats, rows: Integers) -> Floats:
    """(m,D+1): the centred features, and a constant."""
    inputs = np.empty((len(rows), len(centre) + 1), np.float32)
    np.subtract(problem.features[rows], centre, out=inputs[:, :-1])
    inputs[:, -1] = UNIT
    inputs *= 1 / UNIT
    return inputs


def _moments(problem: Problem, centre: Floats, rows: Integers) -> Floats:
    """The weighted moments of these samples."""
    size = len(centre) + 1
    moments = np.zeros((size, size + problem.targets.shape[1]), np.float32)
    gram, cross = _halves(moments)
    for chunk in _chunks(rows):
        roots = np.sqrt(problem.weights[chunk, None], dtype=np.float32)
        inputs = _inputs(problem, centre, chunk)
        inputs *= roots
        gram += inputs.T @ inputs
        cross += inputs.T @ (roots * problem.targets[chunk].astype(np.float32))
    return moments


def _halves(moments: Floats) -> tuple[Floats, Floats]:
    """Views of X'X and of X'Y."""
    return moments[:, : len(moments)], moments[:, len(moments) :]


def _solve(moments: Floats, penalties: Floats) -> Floats:
    """(D+1,O) weights."""
    gram, cross = _halves(moments)
    gram = gram.copy()
    gram[np.diag_indices_from(gram)] += penalties + _ROUNDING_PENALTY * gram.diagonal()
    # The matrix is symmetric, and its transpose is in the order that LAPACK needs no copy for.
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, cross, check_finite=False))


def _choose_strength(by_fold: Floats, shares: Floats) -> float:
    """The strength with which the other folds predict the first one best."""
    others, (gram, cross) = by_fold[1:].sum(axis=0), _halves(by_fold[0])
    least_error, best = np.inf, 0.0
    for strength in _STRENGTHS:
        solution = _solve(others, strength * shares)
        # This is the squared error without Y'Y, which is the same for every solution.
        error = np.vdot(solution, gram @ solution - 2 * cross)
        if error > least_error:
            break
        least_error, best = float(error), strength
    return best


def _quantized(solutions: Floats, centre: Floats) -> Linear:
    """The (V,D+1,O) solutions as integer weights for features that are not centred."""
    weights = solutions[:, :-1].transpose(0, 2, 1).astype(np.float64) / UNIT
    typical, largest = np.abs(weights).mean(axis=2), np.abs(weights).max(axis=2)
    # The tiny addition keeps an output whose weights are all zero from dividing by zero.
    scales = np.maximum(typical / _STEPS_PER_WEIGHT, largest / _LARGEST_WEIGHT) + 1e-30
    integers = np.rint(weights / scales[..., None]).astype(np.int16, order="C")
    bias = solutions[:, -1] - scales * (integers @ centre.astype(np.float64))
    return Linear(integers, np.ascontiguousarray(scales), np.ascontiguousarray(bias))
