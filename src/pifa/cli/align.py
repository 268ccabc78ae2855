"""`pifa align`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pifa.cli import options
from pifa.cli.startup import limit_blas_threads


def align(
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file, or for pts a folder. Default: stdout."),
    ] = None,
    format: Annotated[
        Literal["jsonl", "csv", "parquet", "pts", "coco", "dlib", "openface"] | None,
        typer.Option(help="Default: by the output's extension. .json is COCO's, and .xml dlib's."),
    ] = None,
    draw: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Also draw the faces here, or for one input in this file. No file is replaced.",
        ),
    ] = None,
    model: options.Model = "default",
    min_face: options.MinFace = 40,
    min_score: options.MinScore = options.MIN_SCORE,
    boxes: options.Boxes = None,
    smooth: Annotated[bool, typer.Option(help="In a video, steady what does not move.")] = True,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    threads: Annotated[int, typer.Option(help="Threads for each worker's networks.")] = 1,
    view_selection: Annotated[
        Literal["3d", "2d"], typer.Option(help="For an asm model: 2d is its paper's baseline.")
    ] = "3d",
) -> None:
    """Give each face's landmarks, their visibility and the pose, in images and videos."""
    limit_blas_threads()
    from pifa.batch.job import Job
    from pifa.cli.jobs import RunOptions, face_options, run_job, scheme_of
    from pifa.writers.choosing import choose_format

    path = None if output == Path("-") else output
    job = Job(
        options=face_options(model, min_face, min_score, view_selection, smooth),
        format=choose_format(path, format, scheme_of(model), overwrite),
        threads=threads,
        draw=draw and draw.absolute(),
    )
    run_job(job, RunOptions(inputs, boxes, jobs, scheduler, resume))
