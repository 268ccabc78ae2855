"""The image files that the paths on a command line stand for."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# HEIC cannot be read, but is listed so that a phone's photos get a message and are not skipped.
SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip


class Source(NamedTuple):
    path: str
    name: Path
    """The path below the folder that was given, or a file's own name."""
    error: str | None = None


def find_images(inputs: Iterable[str], skip: Path | None = None) -> Iterator[Source]:
    """Files as given, and the images in and below each folder by name, less those in `skip`."""
    for given in inputs:
        if not os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises on some names)
            yield Source(given, Path(Path(given).name))
            continue
        found = [
            source
            for source in walk(Path(given), skip)
            if source.error or source.name.suffix.lower() in SUFFIXES
        ]
        yield from found or [Source(given, Path(), f"{given}: the folder holds no images")]


def walk(root: Path, skip: Path | None = None) -> Iterator[Source]:
    """The files in and below a folder by name, less hidden ones and those in `skip`."""
    return _walk(root, Path(), {skip.resolve()} if skip else set())


def _walk(root: Path, below: Path, seen: set[Path]) -> Iterator[Source]:
    folder = root / below
    seen.add(folder.resolve())  # links may lead in a circle
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield Source(str(folder), below, f"{folder}: {error.strerror}")
        return
    for entry in entries:
        if entry.name.startswith("."):  # hidden, as are macOS's `._` companions
            continue
        if os.path.isdir(entry):  # noqa: PTH112
            if Path(entry).resolve() not in seen:
                yield from _walk(root, below / entry.name, seen)
        else:
            yield Source(entry.path, below / entry.name)
