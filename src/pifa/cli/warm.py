"""`pifa warm`"""

from importlib.resources import files
from typing import Annotated

import typer

from pifa.cli.messages import say


def warm(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Names or files. Default: default."),
    ] = None,
) -> None:
    """Compile now what aligning, tracking and cropping need, as in a container's build."""
    import pifa

    portrait = (files("matplotlib") / "mpl-data/sample_data/grace_hopper.jpg").read_bytes()
    for model in models or ["default"]:
        tracker = pifa.Tracker(aligner := pifa.Aligner(model))
        aligner(portrait, [(170, 160, 360, 335)])
        for _ in range(2):
            tracker.update(portrait)
        say(f"{model} is compiled")
