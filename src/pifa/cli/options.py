"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from pifa.errors import OutputError

Data = Annotated[
    Path,
    typer.Argument(
        help="A folder or zip of .pts or .mat files, a dlib .xml file or a COCO .json file."
    ),
]
Images = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The photos' folder, if they are not where the labels say."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an output file that exists.")]
Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...",
        help="Images, videos and folders of them; camera:0; or - for a list of paths on stdin.",
    ),
]
Model = Annotated[str, typer.Option(help="A name from `pifa models`, or a file.")]
MinFace = Annotated[
    float, typer.Option(help="The smallest face to search for: pixels from forehead to chin.")
]
MIN_SCORE = 0.5
"""As `Aligner`'s, which is too slow to import for the help."""
MinScore = Annotated[
    float,
    typer.Option(
        min=0, max=1, help="The least score of a face in a search. Lower finds more, and errs more."
    ),
]
Boxes = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Another detector's boxes, as CSV or JSON, in place of a search."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=1, max=1024, help="Worker processes. Default: one for each core."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
Resume = Annotated[
    bool,
    typer.Option(
        "--resume", help="Go on with an earlier run: do the new, changed and failed inputs."
    ),
]


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse now what would otherwise be refused, or lost, after all the work."""
    from pifa.storage.files import refuse_existing

    refuse_existing(path, overwrite, "or --overwrite")
    if path.exists() and not path.is_file():  # it would be replaced by a file
        raise OutputError(f"{path}: is a device or a pipe, and must be a file")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise OutputError(f"{path}: its folder is missing, or cannot be written to")
