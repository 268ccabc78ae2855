"""Files in folders, and what kind each is."""

import os
import re
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pifa.storage.paths import COMPANION_MARK, identity

SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg",
    ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip
VIDEO_SUFFIXES = {
    ".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg",
    ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m",
}  # fmt: skip

INDEX = "index.csv"
"""The table that lists a folder of crops or `.pts` files."""

LeftOut = Callable[[str, str], None]
"""Is told the path of each file or folder that is left out, and the reason."""


class Found(NamedTuple):
    path: str
    name: str
    """The path below the folder that was given."""
    error: str | None = None


def is_camera(name: str) -> bool:
    return re.fullmatch(r"camera:[^/]+|/dev/video\d+", name) is not None


def walk(root: Path, on_left_out: LeftOut = lambda path, reason: None) -> Iterator[Found]:
    """The files in and below a folder, by name. Hidden ones, pipes and devices are left out."""
    return _walk(root, "", {identity(root)}, on_left_out)


def _walk(folder: Path, below: str, seen: set[Hashable], on_left_out: LeftOut) -> Iterator[Found]:
    prefix = str(folder / "_")[:-1]  # a million `Path`s would take seconds
    try:
        entries = sorted((entry.name, _kind(entry)) for entry in os.scandir(folder))
    except OSError as error:
        yield Found(str(folder), below, f"{folder}: {error.strerror}")
        return
    for name, kind in entries:
        if name.startswith("."):  # hidden, as are macOS's `._` companions
            if COMPANION_MARK not in name:
                on_left_out(prefix + name, "hidden")
        elif kind == "special":  # reading would hang on a pipe
            on_left_out(prefix + name, "not an ordinary file")
        elif kind == "file":
            yield Found(prefix + name, below + name)
        elif (found := identity(folder / name)) not in seen:  # links may lead in a circle
            seen.add(found)
            yield from _walk(folder / name, f"{below}{name}/", seen, on_left_out)


def _kind(entry: os.DirEntry[str]) -> Literal["file", "folder", "special"]:
    """A link that leads nowhere counts as a file, so that reading it tells what is wrong."""
    if entry.is_file(follow_symlinks=False) or os.path.isfile(entry):  # noqa: PTH113
        return "file"
    if os.path.isdir(entry):  # noqa: PTH112
        return "folder"
    return "special" if os.path.exists(entry) else "file"  # noqa: PTH110
