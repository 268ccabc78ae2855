"""One regressor's learning task (PIFA, Eq. 6 and 8)."""

from typing import NamedTuple, Protocol

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.ferns import Ferns
from pifa.cascade.linear import Linear
from pifa.cascade.regressor import Estimate


class Problem(NamedTuple):
    """n samples, each of which is one face seen from one start."""

    features: Pixels
    """(n,D)"""
    targets: Floats
    """(n,O), scaled so that their length is the distance that the landmarks are off."""
    weights: Floats
    """(n,)"""
    folds: Integers
    """(n,): the same for all samples of one photo. All are 0 to learn as the paper does."""
    estimate: Estimate
    """Where the cascade has brought each sample so far."""
    owners: Integers
    """(D,): the tracked point that each feature describes, or -1 if it is a part of the state."""


class Learner(Protocol):
    def __call__(self, problem: Problem, rng: np.random.Generator) -> tuple[Linear | Ferns, Floats]:
        """The learned mapping, and (n,O) cross-validated predictions for the samples.

        Each prediction comes from a mapping that never saw the sample's fold. The next layer starts
        from those, so that its task is as hard in training as it will be on new faces.
        """
