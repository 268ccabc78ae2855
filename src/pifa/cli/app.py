"""The commands, and the options that come before them."""

from typing import Annotated

import typer

from pifa.cli.align import align
from pifa.cli.blur import blur
from pifa.cli.crop import crop
from pifa.cli.evaluate import evaluate
from pifa.cli.export import export
from pifa.cli.models import models
from pifa.cli.shape_model import shape_model
from pifa.cli.train import train
from pifa.cli.warm import warm
from pifa.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (align, crop, blur, train, evaluate, export, shape_model, models, warm):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"pifa {VERSION}")
        raise typer.Exit


@app.callback()
def before_any_command(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Face landmarks in 2D and 3D, their visibility and head pose, from frontal to profile."""
