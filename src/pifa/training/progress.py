"""The callback through which training reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float, float | None], None]
"""Takes the stage's name, the share of it that is done, and the validation error if there is one
yet. That error is the mean distance from the fitted points, in percent of the face's side."""


def silent(stage: str, share: float, error: float | None) -> None:
    """A `Progress` that reports nothing."""
