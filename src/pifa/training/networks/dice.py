"""Random tensors, made on the device that trains."""

import math

import numpy as np
import torch
from torch import Tensor

Range = tuple[float, float]
FULL_TURN: Range = -math.pi, math.pi


class Dice:
    """The same seeds give the same draws on one kind of device."""

    def __init__(self, device: torch.device, *seeds: int) -> None:
        (seed,) = np.random.SeedSequence(seeds).generate_state(1)
        self.device, self._generator = device, torch.Generator(device).manual_seed(int(seed))

    def uniform(self, bounds: Range, *shape: int) -> Tensor:
        return self._empty(shape).uniform_(*bounds, generator=self._generator)

    def log_uniform(self, bounds: Range, *shape: int) -> Tensor:
        low, high = bounds
        return self.uniform((math.log(low), math.log(high)), *shape).exp()

    def normal(self, deviation: float, *shape: int) -> Tensor:
        return deviation * self._empty(shape).normal_(generator=self._generator)

    def happens(self, chance: float, *shape: int) -> Tensor:
        """Flags, each of which is set with this chance."""
        return self.uniform((0, 1), *shape) < chance

    def below(self, limit: int, *shape: int) -> Tensor:
        """Whole numbers from 0."""
        return torch.randint(limit, shape, generator=self._generator, device=self.device)

    def pick(self, cumulative_chances: Tensor, count: int) -> Tensor:
        """Indices into chances that are given as their running sum."""
        drawn = self.uniform((0, 1), count) * cumulative_chances[-1]
        return torch.searchsorted(cumulative_chances[:-1], drawn, right=True)

    def some(self, count: int, share: float) -> Tensor:
        """The indices of a share of so many rows, and of one at least.

        Their number is fixed, so that a GPU need not be waited for to know it.
        """
        order = torch.randperm(count, generator=self._generator, device=self.device)
        return order[: math.ceil(share * count)]

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(shape, device=self.device)
