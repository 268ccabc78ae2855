"""The choices and defaults of blurring. The command's help needs them, so it imports little."""

from numbers import Real
from typing import Literal

from pifa.errors import OptionError

Style = Literal["blur", "mosaic", "fill"]

# A missed face does more harm than a hidden lamp, so the search is keener than an `Aligner`'s.
MIN_FACE = 16
MIN_SCORE = 0.07
MARGIN = 0.2
"""On each side of a head, as a share of its size. It takes in the hair."""
_WIDEST_MARGIN = 10


def check_margin(margin: float) -> None:
    if not (isinstance(margin, Real) and 0 <= margin <= _WIDEST_MARGIN):
        raise OptionError(f"margin must be from 0 to {_WIDEST_MARGIN}, not {margin!r}")
