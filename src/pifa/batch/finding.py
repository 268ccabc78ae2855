"""From the files, folders and lists that a user names to the images and videos among them."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath

from pifa.batch.source import Source
from pifa.errors import OptionError
from pifa.readers.folders import SUFFIXES, VIDEO_SUFFIXES, is_camera, walk
from pifa.readers.media import kind_of_content

STDIN = "-"
# Labels and notes often lie beside each photo. They are not worth opening.
_TEXT_SUFFIXES = {".csv", ".json", ".jsonl", ".mat", ".pts", ".txt", ".xml", ".xmp"}


class PassedOver:
    """What a search of folders left out: for each reason how many, and the first of them."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def add(self, path: str, reason: str) -> None:
        self.counts[reason] += 1
        self.examples.setdefault(reason, path)


class InputFinder:
    """`is_output` tells the files that a job has made, which must not be the input of the next."""

    def __init__(self, takes_video: bool, is_output: Callable[[str], bool]) -> None:
        self._takes_video, self._is_output = takes_video, is_output
        self.passed_over = PassedOver()

    def find(self, inputs: Iterable[str]) -> Iterator[Source]:
        for given in inputs:
            if given == STDIN:
                yield from self.find(_paths_on_stdin())
            elif os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises on some names)
                yield from self._search(given)
            elif is_camera(given):
                yield Source(given, PurePath(given).name.replace(":", "-"), is_video=True)
            else:
                yield Source(given, PurePath(given).name, is_video=_kind(given) == "video")

    def _search(self, folder: str) -> Iterator[Source]:
        is_empty = True
        for found in walk(Path(folder), self.passed_over.add):
            kind = None if found.error else _kind(found.path)
            if not found.error and (reason := self._reason_to_pass_over(found.path, kind)):
                self.passed_over.add(found.path, reason)
            else:
                is_empty = False
                yield Source(found.path, found.name, is_video=kind == "video", error=found.error)
        if is_empty:
            yield Source(folder, "", error=f"{folder}: the folder holds no images")

    def _reason_to_pass_over(self, path: str, kind: str | None) -> str | None:
        if kind is None:
            return "not an image or a video"
        if kind == "video" and not self._takes_video:
            return "video, which this format cannot hold"
        return "made by pifa" if self._is_output(path) else None


def _kind(path: str) -> str | None:
    """Image, video or None: by the extension or, where that says nothing, by the content."""
    suffix = path[path.rfind(".") :].lower()
    if suffix in SUFFIXES:
        return "image"
    if suffix in _TEXT_SUFFIXES:
        return None
    return kind_of_content(path) or ("video" if suffix in VIDEO_SUFFIXES else None)


def _paths_on_stdin() -> Iterator[str]:
    for line in sys.stdin.buffer if sys.stdin else ():
        if b"\0" in line:
            raise OptionError("stdin holds zero bytes, as UTF-16 does. Give one UTF-8 path a line")
        if (path := _decoded(line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n"))).strip():
            yield f"./{path}" if path == STDIN else path


def _decoded(path: bytes) -> str:
    try:
        return os.fsdecode(path)
    except UnicodeDecodeError:  # only on Windows, whose `dir /b` writes in the console's code page
        return path.decode("oem", errors="replace")
