"""How training tells where it is."""

from collections.abc import Callable

Progress = Callable[[str, float, float | None], None]
"""Takes the stage, the share of it that is done, and the validation error if there is one yet:
the mean distance from the fitted points, in percent of the face's side."""


def silent(stage: str, share: float, error: float | None) -> None:
    pass
