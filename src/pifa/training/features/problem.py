"""One regressor's learning task (PIFA, Eq. 6 and 8)."""

from typing import NamedTuple, Protocol

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.ferns import Ferns
from pifa.cascade.linear import Linear
from pifa.cascade.regressor import Estimate


class Problem(NamedTuple):
    """n samples, each a face and a start."""

    features: Pixels
    """(n,D)"""
    targets: Floats
    """(n,O), scaled so that their length is the distance that the landmarks are off."""
    weights: Floats
    """(n,)"""
    folds: Integers
    """(n,): the same for all samples of one photo. All 0 to learn as the paper does."""
    estimate: Estimate
    owners: Integers
    """(D,): the tracked point that each feature belongs to, or -1."""


class Learner(Protocol):
    def __call__(self, problem: Problem, rng: np.random.Generator) -> tuple[Linear | Ferns, Floats]:
        """A mapping, and (n,O) values for each sample from one that never saw its fold.

        Those keep the next layer's task as hard as it is on new faces.
        """
