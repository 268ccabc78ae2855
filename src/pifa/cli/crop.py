"""`pifa crop`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pifa.cli import options
from pifa.cli.startup import limit_blas_threads


def crop(
    inputs: options.Inputs,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="For the crops and their index.csv."),
    ],
    style: Annotated[Literal["arcface", "ffhq"], typer.Option(help="Whose alignment.")] = "arcface",
    size: Annotated[
        int | None,
        typer.Option(min=1, max=4096, help="Pixels a side. Default: 112, or 1024 for ffhq."),
    ] = None,
    margin: Annotated[
        float,
        typer.Option(min=0, max=2, help="More on each side, as a share of the usual crop's side."),
    ] = 0,
    format: Annotated[Literal["jpg", "png"], typer.Option(help="The crops' files.")] = "jpg",
    max_yaw: Annotated[
        float, typer.Option(min=0, help="Leave out faces turned further, in degrees.")
    ] = 180,
    min_size: Annotated[
        float,
        typer.Option(min=0, help="Leave out faces whose box has no side this long, in pixels."),
    ] = 0,
    min_score: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help=f"The least score of a face. Default: {options.MIN_SCORE}, or 0 with --boxes.",
        ),
    ] = None,
    min_visibility: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="The least mean visibility of the points that are not turned away."
        ),
    ] = 0,
    min_sharpness: Annotated[
        float, typer.Option(min=0, max=1, help="Leave out blurred faces. Try 0.55.")
    ] = 0,
    model: options.Model = "default",
    min_face: options.MinFace = 40,
    boxes: options.Boxes = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write an aligned crop of each face, and an index with the transform back to its photo."""
    limit_blas_threads()
    from pifa.batch.job import Job
    from pifa.cli.jobs import RunOptions, face_options, run_job, scheme_of
    from pifa.writers.crop_sizes import CROP_SIZES
    from pifa.writers.per_face import Crops

    if min_score is None:
        min_score = 0 if boxes else options.MIN_SCORE
    crops = Crops(
        scheme=scheme_of(model),
        place=output.absolute(),
        overwrite=overwrite,
        style=style,
        size=size or CROP_SIZES[style],
        margin=margin,
        format=format,
        max_yaw=max_yaw,
        min_size=min_size,
        min_score=min_score,
        min_visibility=min_visibility,
        min_sharpness=min_sharpness,
    )
    job = Job(face_options(model, min_face, min_score), crops)
    run_job(job, RunOptions(inputs, boxes, jobs, scheduler, resume))
