"""The images and videos of a job, listed once into a temporary file, so memory stays flat."""

import marshal
import os
import re
import sys
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from pifa.readers.box_files import BoxFile
from pifa.readers.box_formats import Boxes
from pifa.readers.folders import SUFFIXES, VIDEO_SUFFIXES, is_camera, walk

STDIN = "-"
_PAGE = 1000


class Source(NamedTuple):
    path: str
    """As the user gave it."""
    name: str
    """For the files that are made of it: a relative path without a suffix."""
    is_video: bool = False
    error: str | None = None
    boxes: Boxes | None = None


class Sources:
    """`skip` are folders to pass over. With `named`, no two sources' files get one name."""

    def __init__(
        self,
        inputs: list[str],
        skip: list[Path],
        videos: bool,
        named: bool,
        boxes: BoxFile | None,
    ) -> None:
        self.count = self.videos = self.cameras = 0
        self._file, self._pages = tempfile.TemporaryFile(), 0  # noqa: SIM115 (it goes with the object)
        self._root: str | None = None
        self._crowded: set[int] = set()
        found = _find(inputs, skip, SUFFIXES | VIDEO_SUFFIXES if videos else SUFFIXES)
        while page := list(islice(found, _PAGE)):
            page = [own._replace(boxes=boxes.of(own.path)) for own in page] if boxes else page
            marshal.dump([*map(tuple, page)], self._file)
            self._pages += 1
            self.count += len(page)
            self.videos += sum(source.is_video for source in page)
            self.cameras += sum(is_camera(source.path) for source in page)
        if named and (STDIN in inputs or self._clashes()):
            self._root = _common_folder(self)
            self._crowded = self._clashes()

    def __iter__(self) -> Iterator[Source]:
        self._file.seek(0)
        for _ in range(self._pages):
            for source in map(Source._make, marshal.load(self._file)):
                name = source.name
                if self._root is not None:
                    name = os.path.relpath(source.path, self._root)
                stem = os.path.splitext(name)[0]  # noqa: PTH122 (a million `Path`s would take seconds)
                yield source._replace(name=name if hash(stem.casefold()) in self._crowded else stem)

    def _clashes(self) -> set[int]:
        """Hashes of the names that two files share, or whose second face's would be another's."""
        names, bases = array("q"), array("q")
        for source in (source for source in self if not source.error):
            names.append(hash(name := source.name.casefold()))
            if numbered := re.fullmatch(r"(.*)_([2-9]|[1-9]\d+)", name):
                bases.append(hash(numbered[1]))
        known = np.sort(names)
        return {
            *known[1:][known[1:] == known[:-1]].tolist(),
            *np.intersect1d(known, bases).tolist(),
        }


def _common_folder(sources: Iterable[Source]) -> str | None:
    root = None
    for source in (source for source in sources if not source.error):
        # Up to the folder that was searched, or to a file's own.
        folder = os.path.abspath(source.path + "/.." * (source.name.count("/") + 1))  # noqa: PTH100
        root = os.path.commonpath([root or folder, folder])
    return root


def _find(inputs: Iterable[str], skip: list[Path], suffixes: set[str]) -> Iterator[Source]:
    for given in inputs:
        if given == STDIN:
            lines = (
                os.fsdecode(line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n"))
                for line in sys.stdin.buffer
            )
            yield from _find(
                (f"./{line}" if line == STDIN else line for line in lines if line.strip()),
                skip,
                suffixes,
            )
        elif os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises on some names)
            empty = True
            for path, name, error in walk(Path(given), skip):
                if error or _suffix(name) in suffixes:
                    empty = False
                    yield Source(path, name, not error and _is_video(path), error)
            if empty:
                yield Source(given, "", error=f"{given}: the folder holds no images")
        else:
            name = PurePath(given).name
            yield Source(
                given, name.replace(":", "-") if is_camera(given) else name, _is_video(given)
            )


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _is_video(path: str) -> bool:
    """A file without an image's extension is a video, unless it begins as an image does."""
    if _suffix(path) in SUFFIXES:
        return False
    if is_camera(path) or not os.path.isfile(path):  # noqa: PTH113
        return is_camera(path) or _suffix(path) in VIDEO_SUFFIXES
    from pifa.readers.images import is_image

    return not is_image(Path(path))
