"""The files that another file names, as Windows or macOS would find them."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PureWindowsPath


def folded(name: str) -> str:
    """The same for names that differ only in their case, or in how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def local_spellings(name: str) -> list[str]:
    """The ways to read a path that a file names, here.

    A network share gets none, as Windows would log in to its host to look for the file.
    """
    written = PureWindowsPath(name)
    return [] if written.drive.startswith("\\") else [written.as_posix(), name]


class Finder:
    """Finds files whatever their case. It remembers each folder's listing, so use it briefly."""

    def __init__(self) -> None:
        self._listing = cache(_listing)

    def first(self, folders: Sequence[Path], names: Sequence[str]) -> Path | None:
        """The first name that is a file in one of the folders, as it is written or else folded."""
        paths = (
            path
            for name in names
            for find in (Path.joinpath, self._respelled)
            for path in (find(folder, Path(name)) for folder in folders)
        )
        return next(filter(os.path.isfile, paths), None)

    def _respelled(self, path: Path, name: Path) -> Path:
        """The name below this folder, with each part spelled as on the disk if only one fits."""
        for part in name.parts:
            found = self._listing(path).get(folded(part), [])
            path /= found[0] if len(found) == 1 else part
        return path


def _listing(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError, ValueError):
        for file in folder.iterdir():
            names[folded(file.name)].append(file.name)
    return names
