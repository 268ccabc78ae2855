"""`pifa train`"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from pifa.cli.messages import say, training_progress
from pifa.cli.options import Data, Images, Overwrite, check_output
from pifa.cli.startup import explain_compiling
from pifa.cli.statuses import EXIT_INTERRUPTED
from pifa.models import CHECKPOINT_SUFFIX


def train(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ] = Path("model.pifa"),
    method: Annotated[
        str | None,
        typer.Option(help="linear (the default), fern, asm, or network (the default with --from)."),
    ] = None,
    scheme: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The points' names, mirror pairs and matching built-in points. "
            "Or ibug68, or aflw21. Without it, they are inferred.",
        ),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="A network to fine-tune, such as default."),
    ] = None,
    shape_model: Annotated[
        str | None, typer.Option(metavar="FILE", help="One from `pifa shape-model`.")
    ] = None,
    detector: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Whose detector it gets. Default: --from's, or open's."),
    ] = None,
    preset: Annotated[
        str, typer.Option(help="best, or paper for the PIFA paper's settings.")
    ] = "best",
    images: Images = None,
    validation: Annotated[
        float, typer.Option(help="The share of the photos to hold out and measure.")
    ] = 0.1,
    steps: Annotated[
        int | None, typer.Option(help="For each network. By default they grow with the data.")
    ] = None,
    seed: int = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on your own labelled faces. An interrupted run goes on when it is run again."""
    import pifa
    from pifa.storage.locks import locked

    checkpoints = output.with_name(f"{output.name}.checkpoints")
    check_output(output, overwrite)
    with locked(output):
        explain_compiling()
        with _saying_how_to_resume(), training_progress() as progress:
            model = pifa.train(
                data,
                method,
                scheme=scheme,
                start=start,
                shape_model=shape_model,
                detector=detector,
                preset=preset,
                images=images,
                validation=validation,
                steps=steps,
                seed=seed,
                checkpoints=checkpoints,
                progress=progress,
            )
        model.save(output)
        _remove_checkpoints(checkpoints)
    if report := model.card["measured"].get("validation"):
        say(f"wrote {output}. NME {report['nme']:.2f} on {report['faces']} held-out faces.")
    else:
        say(f"wrote {output}.")


@contextmanager
def _saying_how_to_resume() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("interrupted. Run the same command again to go on.")
        raise typer.Exit(EXIT_INTERRUPTED) from None


def _remove_checkpoints(folder: Path) -> None:
    for file in folder.glob(f"*{CHECKPOINT_SUFFIX}"):
        file.unlink()
    with suppress(OSError):  # If anything else is in the folder, it is the user's and stays.
        folder.rmdir()
