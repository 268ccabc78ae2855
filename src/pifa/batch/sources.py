"""The inputs of a job, listed once into a temporary file, so that memory stays flat."""

import marshal
import os
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from pifa.batch.source import Source
from pifa.readers.box_files import BoxFile
from pifa.readers.folders import is_camera
from pifa.readers.named_files import folded
from pifa.storage.paths import real_path, size_and_time
from pifa.writers.face_names import FURTHER_FACE

_PAGE = 1000  # sources that are in memory at once


class Sources:
    def __init__(
        self, found: Iterable[Source], boxes: BoxFile | None = None, keep_suffixes: bool = False
    ) -> None:
        self._keep_suffixes = keep_suffixes
        self.count = self.videos = self.cameras = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it goes with the object)
        self._pages = 0
        self._root: str | None = None
        self._clashing: set[int] = set()
        listed = _listed(found, boxes)
        while page := list(islice(listed, _PAGE)):
            marshal.dump([tuple(source) for source in page], self._file)
            self._pages += 1
            self.count += len(page)
            self.videos += sum(source.is_video for source in page)
            self.cameras += sum(is_camera(source.path) for source in page)

    def __iter__(self) -> Iterator[Source]:
        self._file.seek(0)
        for _ in range(self._pages):
            for source in map(Source._make, marshal.load(self._file)):
                name = source.name if self._root is None else _below(self._root, source.path)
                stem = os.path.splitext(name)[0]  # noqa: PTH122 (a million `Path`s take seconds)
                clashes = self._clashing and hash(folded(stem)) in self._clashing
                yield source._replace(name=name if self._keep_suffixes or clashes else stem)

    def keep_names_apart(self, keep_folders: bool) -> None:
        """Lengthen the names, if two sources' files would otherwise be called the same.

        First all keep their path from their common folder, as they also do with `keep_folders`.
        Those that still clash keep their suffix.
        """
        if keep_folders or self._clashes():
            self._root = _common_folder(self)
            self._clashing = self._clashes()

    def _clashes(self) -> set[int]:
        """Hashes of the names that two sources share, or whose second face would be another's."""
        names, first_faces = array("q"), array("q")
        for source in self:
            if not source.error:
                names.append(hash(name := folded(source.name)))
                if further := FURTHER_FACE.fullmatch(name):
                    first_faces.append(hash(further[1]))
        ordered = np.sort(names)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        return {*repeated.tolist(), *np.intersect1d(ordered, first_faces).tolist()}


def _listed(found: Iterable[Source], boxes: BoxFile | None) -> Iterator[Source]:
    """With their boxes, and what a resume will know them by."""
    real_folder = lru_cache(real_path)  # neighbours mostly share theirs
    for position, source in enumerate(found):
        stamp, (folder, name) = size_and_time(source.path), os.path.split(source.path)
        yield source._replace(
            boxes=boxes.of(source.path) if boxes else None,
            location=os.path.join(real_folder(folder), name),  # noqa: PTH118
            position=position,
            size=stamp.size,
            modified_ns=stamp.modified_ns,
        )


def _common_folder(sources: Iterable[Source]) -> str:
    """Of the folders that were searched, and those of single files. Empty if on two drives."""
    root = None
    for source in sources:
        if not source.error:
            levels = source.name.count("/") + 1
            folder = os.path.abspath(source.path + "/.." * levels)  # noqa: PTH100
            try:
                root = os.path.commonpath([root or folder, folder])
            except ValueError:
                return ""
    return root or ""


def _below(root: str, path: str) -> str:
    """With no root, the whole path, whose drive becomes a folder."""
    whole = os.path.abspath(path)  # noqa: PTH100
    name = os.path.relpath(whole, root) if root else whole.replace(":", "").lstrip("\\/?")
    return name.replace(os.sep, "/")
