"""Files in folders, and what kind each is."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg",
    ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip
VIDEO_SUFFIXES = {
    ".3gp", ".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg",
    ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m",
}  # fmt: skip


class Found(NamedTuple):
    path: str
    name: str
    """The path below the folder that was given."""
    error: str | None = None


def is_camera(name: str) -> bool:
    return re.fullmatch(r"camera:[^/]+|/dev/video\d+", name) is not None


def walk(root: Path, skip: Iterable[Path] = ()) -> Iterator[Found]:
    """The files in and below a folder by name, less hidden ones and the folders to `skip`."""
    return _walk(root, "", {folder.resolve() for folder in skip})


def _walk(folder: Path, below: str, seen: set[Path]) -> Iterator[Found]:
    seen.add(folder.resolve())  # links may lead in a circle
    names, folders = [], set()
    try:
        for entry in os.scandir(folder):
            if entry.name.startswith("."):  # hidden, as are macOS's `._` companions
                continue
            if not entry.is_file(follow_symlinks=False) and not os.path.isfile(entry):  # noqa: PTH113
                if os.path.isdir(entry):  # noqa: PTH112
                    folders.add(entry.name)
                elif os.path.exists(entry):  # noqa: PTH110 (a pipe, on which reading would hang)
                    continue
            names.append(entry.name)
    except OSError as error:
        yield Found(str(folder), below, f"{folder}: {error.strerror}")
        return
    names.sort()
    prefix = str(folder / "_")[:-1]  # a million `Path`s would take seconds
    for name in names:
        if name not in folders:
            yield Found(prefix + name, below + name)
        elif (folder / name).resolve() not in seen:
            yield from _walk(folder / name, f"{below}{name}/", seen)
