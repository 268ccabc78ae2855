"""`pifa align`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from pifa.cli.messages import say, with_progress
from pifa.cli.startup import start_runtime
from pifa.errors import PifaError


def align(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Image files, and folders of them.")
    ],
    model: Annotated[str, typer.Option(help="A name from `pifa models`, or a file.")] = "default",
    draw: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also draw each image's faces here. No file is replaced."),
    ] = None,
    min_face: Annotated[
        float, typer.Option(help="The smallest face to search for: pixels from forehead to chin.")
    ] = 40,
    threads: Annotated[int, typer.Option(help="Threads for the networks.")] = 1,
    view_selection: Annotated[
        Literal["3d", "2d"], typer.Option(help="For an asm model: 2d is its paper's baseline.")
    ] = "3d",
) -> None:
    """Print one JSON line for each image, with its faces' landmarks, visibility and pose."""
    start_runtime()
    from pifa.aligner import Aligner
    from pifa.imaging.drawing import draw_faces
    from pifa.readers.folders import find_images
    from pifa.readers.images import read_image
    from pifa.storage.files import make_folder
    from pifa.writers.drawings import save_drawing
    from pifa.writers.jsonl import image_line

    aligner = Aligner(model, threads, min_face=min_face, view_selection=view_selection)
    sources, failed = list(find_images(inputs, skip=draw)), False
    if draw:
        make_folder(draw)
    for path, name, error in with_progress(sources, "Aligning", shown=not sys.stdout.isatty()):
        size, faces = None, []
        try:
            if not error:
                pixels = read_image(path).rgb
                size, faces = (pixels.shape[1], pixels.shape[0]), aligner(pixels)
                if draw:
                    save_drawing(draw_faces(pixels, faces), draw / name)
        except PifaError as fault:
            error = str(fault)
        if error:
            say(error)
            failed = True
        sys.stdout.buffer.write(image_line(path, size, faces, error))
        sys.stdout.buffer.flush()
    raise typer.Exit(int(failed))
