"""The options of a training run."""

from typing import NamedTuple

from pifa.errors import OptionError
from pifa.extras import require_extra
from pifa.models import METHODS
from pifa.training.features.presets import PRESETS


class Settings(NamedTuple):
    method: str
    preset: str
    validation: float
    steps: int | None
    seed: int

    def check(self, tuned: bool) -> None:
        method, preset, validation, steps, seed = self
        if method not in METHODS:
            raise OptionError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
        if preset not in PRESETS:
            raise OptionError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        if not (isinstance(validation, int | float) and 0 <= validation <= 0.5):
            raise OptionError(f"validation must be from 0 to 0.5, not {validation!r}")
        if steps is not None and not (isinstance(steps, int) and steps > 0):
            raise OptionError(f"steps must be a whole number from 1, not {steps!r}")
        if not (isinstance(seed, int) and 0 <= seed < 2**32):
            raise OptionError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}")
        if preset == "paper" and method not in ("linear", "fern"):
            raise OptionError("the paper's preset is for linear and fern models")
        if method != "network" and (tuned or steps):
            raise OptionError("only a network can be fine-tuned, or takes steps")
        if method == "network":
            require_extra("train", "training a network")
