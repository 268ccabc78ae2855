"""`pifa export`"""

from pathlib import Path
from typing import Annotated

import typer

from pifa.cli.messages import say
from pifa.cli.options import MIN_SCORE, MinScore, Overwrite


def export(
    model: Annotated[str, typer.Argument(help="A name from `pifa models`, or a file.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write them in.")
    ],
    min_score: MinScore = MIN_SCORE,
    overwrite: Overwrite = False,
) -> None:
    """Write a network model as two ONNX files, for C++, phones and browsers."""
    import pifa

    detector, aligner = pifa.export(model, output, min_score=min_score, overwrite=overwrite)
    say(f"wrote {detector} and {aligner}.")
    if terms := pifa.Model.load(model).card.get("terms"):
        say(f"their terms are the model's: {terms}")
