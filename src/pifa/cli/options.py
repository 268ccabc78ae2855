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


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse now what would otherwise be refused, or lost, after all the work."""
    if path.is_dir():
        raise OutputError(f"{path}: is a folder")
    if path.exists() and not overwrite:
        raise OutputError(f"{path}: exists. Give another place, or --overwrite")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise OutputError(f"{path}: its folder is missing, or cannot be written to")
