"""Ridge regression in closed form (PIFA, Eq. 9)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from pifa.arrays import Floats, Integers
from pifa.cascade.hog import UNIT
from pifa.cascade.linear import Linear, views_of
from pifa.training.features.problem import Problem

_CHUNK = 4096
_STRENGTHS = 2.0 * 3.0 ** np.arange(8)
_POOLING = 0.06  # what another view's samples count for: enough to carry a view with few faces
_STEPS_PER_WEIGHT = 5  # rounding to a fifth of the typical weight costs nothing, and zips well


class Ridge(NamedTuple):
    views: int = 1
    strength: float | None = None
    """The paper's lambda, for HOG vectors of unit length. None chooses it on a held-out fold."""

    def __call__(self, problem: Problem, rng: np.random.Generator) -> tuple[Linear, Floats]:
        views, folds = views_of(problem.estimate.state.rotation, self.views), problem.folds
        centre, outputs = problem.features.mean(axis=0, dtype=np.float32), problem.targets.shape[1]
        groups = [
            [np.flatnonzero((views == view) & (folds == fold)) for fold in range(folds.max() + 1)]
            for view in range(self.views)
        ]
        moments = np.array([[_moments(problem, centre, rows) for rows in row] for row in groups])
        by_fold = moments.sum(axis=0)
        # The estimate's own values, and the constant, are hardly held back.
        shares = np.r_[np.where(problem.owners < 0, 0.01, 1), 1e-5]
        strength = self.strength or _choose_strength(by_fold, shares)

        solutions, held_out = [], np.empty(problem.targets.shape)
        for own, rows_by_fold in zip(moments, groups, strict=True):
            own += _POOLING * (by_fold - own)
            total = own.sum(axis=0)
            solutions.append(solution := _solve(total, strength * shares))
            for fold, rows in zip(own, rows_by_fold, strict=True):
                if len(own) > 1 and len(rows):
                    solution = _solve(total - fold, strength * shares)
                for chunk in _chunks(rows):
                    held_out[chunk] = _inputs(problem, centre, chunk) @ solution
        return _rounded(np.array(solutions), centre, outputs), held_out


def _chunks(rows: Integers) -> list[Integers]:
    return np.split(rows, range(_CHUNK, len(rows), _CHUNK))


def _inputs(problem: Problem, centre: Floats, rows: Integers) -> Floats:
    """(m,D+1): centred features, and a constant."""
    inputs = np.empty((len(rows), len(centre) + 1), np.float32)
    np.subtract(problem.features[rows], centre, out=inputs[:, :-1])
    inputs[:, -1] = UNIT
    inputs *= 1 / UNIT
    return inputs


def _moments(problem: Problem, centre: Floats, rows: Integers) -> Floats:
    """[X'X | X'Y] of these samples."""
    size = len(centre) + 1
    moments = np.zeros((size, size + problem.targets.shape[1]), np.float32)
    for chunk in _chunks(rows):
        roots = np.sqrt(problem.weights[chunk, None], dtype=np.float32)
        inputs = _inputs(problem, centre, chunk)
        inputs *= roots
        moments[:, :size] += inputs.T @ inputs
        moments[:, size:] += inputs.T @ (roots * problem.targets[chunk].astype(np.float32))
    return moments


def _solve(moments: Floats, penalties: Floats) -> Floats:
    gram = moments[:, : len(moments)].copy()
    # Never less than the sums' own rounding, which could make the matrix indefinite.
    gram[np.diag_indices_from(gram)] += penalties + 1e-4 * gram.diagonal()
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, moments[:, len(moments) :], check_finite=False))


def _choose_strength(by_fold: Floats, shares: Floats) -> float:
    """The one with which the other folds predict the first best."""
    others, size, least, best = by_fold[1:].sum(axis=0), len(shares), np.inf, 0.0
    for strength in _STRENGTHS:
        solution = _solve(others, strength * shares)
        # The squared error, less the part that no solution changes.
        error = np.vdot(solution, by_fold[0, :, :size] @ solution - 2 * by_fold[0, :, size:])
        if error > least:
            break
        least, best = float(error), strength
    return best


def _rounded(solutions: Floats, centre: Floats, outputs: int) -> Linear:
    weights = solutions[:, :-1].transpose(0, 2, 1).astype(np.float64) / UNIT
    typical = np.abs(weights).mean(axis=2)
    scales = np.maximum(typical / _STEPS_PER_WEIGHT, np.abs(weights).max(axis=2) / 30_000) + 1e-30
    integers = np.rint(weights / scales[..., None]).astype(np.int16, order="C")
    bias = solutions[:, -1] - scales * (integers @ centre.astype(np.float64))
    return Linear(integers, np.ascontiguousarray(scales), np.ascontiguousarray(bias))
