"""The options of a training run."""

from typing import NamedTuple

from pifa.errors import OptionError
from pifa.extras import require_extra
from pifa.models import METHODS
from pifa.training.features.presets import PRESETS

_MAX_VALIDATION = 0.5
_SEEDS = 2**32


class TrainingOptions(NamedTuple):
    """The arguments of `pifa.train` that a card records, under the names of their options."""

    method: str
    preset: str
    validation: float
    steps: int | None
    seed: int

    def check(self, fine_tuning: bool) -> None:
        """Raise an OptionError if a value is out of range, or does not suit the others."""
        if self.method not in METHODS:
            raise OptionError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.preset not in PRESETS:
            raise OptionError(f"preset must be one of {', '.join(PRESETS)}, not {self.preset!r}")
        share = self.validation
        if not (isinstance(share, int | float) and 0 <= share <= _MAX_VALIDATION):
            raise OptionError(f"validation must be from 0 to {_MAX_VALIDATION}, not {share!r}")
        if self.steps is not None and not (isinstance(self.steps, int) and self.steps > 0):
            raise OptionError(f"steps must be a whole number from 1, not {self.steps!r}")
        if not (isinstance(self.seed, int) and 0 <= self.seed < _SEEDS):
            raise OptionError(f"seed must be a whole number from 0 to 2**32 - 1, not {self.seed!r}")
        if self.preset == "paper" and self.method not in ("linear", "fern"):
            raise OptionError("the paper's preset is for linear and fern models")
        if self.method != "network" and (fine_tuning or self.steps):
            raise OptionError("only a network can be fine-tuned, or takes steps")
        if self.method == "network":
            require_extra("train", "training a network")
