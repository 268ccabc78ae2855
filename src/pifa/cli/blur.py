"""`pifa blur`"""

from pathlib import Path
from typing import Annotated

import typer

from pifa.blurring.settings import MARGIN, MIN_FACE, MIN_SCORE, Style, check_margin
from pifa.cli import options
from pifa.cli.startup import limit_blas_threads
from pifa.errors import OptionError
from pifa.readers.folders import SUFFIXES, VIDEO_SUFFIXES


def blur(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...",
            help="Images, videos and folders of them; or - for a list of paths on stdin.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="For the copies and their index.csv."),
    ],
    style: Annotated[Style, typer.Option(help="How a head is hidden. fill is black.")] = "blur",
    margin: Annotated[
        float, typer.Option(min=0, help="More on each side of a head, as a share of its size.")
    ] = MARGIN,
    model: options.Model = "default",
    min_face: options.MinFace = MIN_FACE,
    min_score: options.MinScore = MIN_SCORE,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Copy images and videos with every head hidden, and without their metadata."""
    check_margin(margin)
    if output.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES and not output.is_dir():
        raise OptionError(f"--output takes a folder, and {output} looks like a file")
    limit_blas_threads()
    from pifa.batch.job import Job
    from pifa.cli.jobs import RunOptions, face_options, run_job, scheme_of
    from pifa.writers.copies import Copies

    copies = Copies(
        scheme=scheme_of(model),
        place=output.absolute(),
        overwrite=overwrite,
        style=style,
        margin=margin,
    )
    job = Job(face_options(model, min_face, min_score), copies)
    run_job(job, RunOptions(inputs, None, jobs, scheduler, resume))
