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
    """Of a path that a file names. None of a network share: Windows would log in to its host."""
    written = PureWindowsPath(name)
    return [] if written.drive.startswith("\\") else [written.as_posix(), name]


class Finder:
    """It lists a folder only once, so each reading of a file needs its own."""

    def __init__(self) -> None:
        self._listing = cache(_listing)

    def first(self, folders: Sequence[Path], names: Sequence[str]) -> Path | None:
        """The first name that is a file in one of the folders, as it is written or else folded."""
        paths = (
            path
            for name in names
            for find in (Path.joinpath, self._alike)
            for path in (find(folder, Path(name)) for folder in folders)
        )
        return next(filter(os.path.isfile, paths), None)

    def _alike(self, path: Path, name: Path) -> Path:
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
