"""The `pifa` command. Each module imports what it needs when it runs, so that help is quick."""

import sys

import typer

from pifa.cli.align import align
from pifa.cli.crop import crop
from pifa.cli.evaluate import evaluate
from pifa.cli.messages import say, say_what_is_logged
from pifa.cli.models import models
from pifa.cli.shape_model import shape_model
from pifa.cli.train import train
from pifa.cli.warm import warm
from pifa.errors import PifaError

app = typer.Typer(
    help="Face landmarks in 2D and 3D, their visibility and head pose, from frontal to profile.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (align, crop, train, evaluate, shape_model, models, warm):
    app.command()(command)


def main() -> None:
    say_what_is_logged()
    try:
        app(prog_name="pifa")
    except (PifaError, OSError) as error:
        say(str(error))
        sys.exit(1)
