"""`pifa align`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pifa.cli import options
from pifa.cli.startup import limit_blas_threads
from pifa.errors import OptionError

_LAYERS = "points", "mesh", "gaze"  # as `pifa.draw`'s, which is too slow to import for this


def align(
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A file, or for pts, glb and obj a folder. Default: stdout."
        ),
    ] = None,
    format: Annotated[
        Literal[
            "jsonl", "csv", "parquet", "pts", "coco", "dlib", "openface", "livelink", "glb", "obj"
        ]
        | None,
        typer.Option(help="Default: by the output's extension. .json is COCO's, and .xml dlib's."),
    ] = None,
    mesh: Annotated[
        bool, typer.Option("--mesh", help="Also write the 478 vertices, in jsonl, csv or parquet.")
    ] = False,
    draw: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Also draw the faces here, or for one input in this file. No file is replaced.",
        ),
    ] = None,
    show: Annotated[
        str,
        typer.Option(help="What --draw shows: any of points, mesh and gaze, between commas."),
    ] = "points",
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="FX,FY,CX,CY",
            help="The camera, in pixels. Default: by each photo's EXIF, or else a 27 mm lens.",
        ),
    ] = None,
    fov: Annotated[
        float | None,
        typer.Option(metavar="DEGREES", help="The horizontal field of view, in place of --camera."),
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
    """Give each face's landmarks, pose, gaze and blendshapes, in images and videos."""
    limit_blas_threads()
    from pifa.batch.job import Job
    from pifa.cli.jobs import RunOptions, face_options, run_job, scheme_of
    from pifa.writers.choosing import choose_format

    path = None if output == Path("-") else output
    faces = face_options(model, min_face, min_score, view_selection, smooth)
    faces = faces._replace(camera=camera, fov=fov)
    faces.camera_of(size=(1, 1), lens=None)  # a bad one is refused once, and not for every file
    job = Job(
        options=faces,
        format=choose_format(path, format, scheme_of(model), overwrite, mesh),
        threads=threads,
        draw=draw and draw.absolute(),
        show=_shown(show, draw),
    )
    run_job(job, RunOptions(inputs, boxes, jobs, scheduler, resume))


def _shown(show: str, draw: Path | None) -> tuple[str, ...]:
    layers = tuple(name.strip() for name in show.split(","))
    if not set(layers) <= set(_LAYERS):
        raise OptionError(f"--show takes any of {', '.join(_LAYERS)}, between commas, not {show!r}")
    if layers != ("points",) and draw is None:
        raise OptionError("--show needs --draw")
    return layers
