"""Which photo each name in a folder of crops or labels belongs to, from run to run.

A photo's files share a name: `a` stands for `a.pts`, `a_2.pts` and, for a video, `a/000123.pts`.
"""

import itertools
import logging
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from pifa.readers.named_files import folded
from pifa.storage.paths import is_same_file, location, path_from, real_path, size_and_time
from pifa.writers.record import Record

log = logging.getLogger(__name__)

FURTHER_FACE = re.compile(r"(?s)(.*)_([2-9]|[1-9]\d+)")
"""The name of a photo's second, third or later face. Its first group is the photo's name."""


def key_of(name: str) -> bytes:
    """Names that differ only in their case are one name on most users' disks."""
    return os.fsencode(folded(name))


class FaceNames:
    def __init__(self, folder: Path, record: Record) -> None:
        self._folder, self._record = real_path(folder), record

    def known(self, photo: str) -> str | None:
        """The name that a photo got in an earlier run."""
        return self._known(*self._paths(photo))

    def claim(self, photo: str, wanted: str) -> str:
        """The name that the photo already has, or else a free one, which is `wanted` if it can."""
        relative, absolute = self._paths(photo)
        name = self._known(relative, absolute) or self._free_name(photo, wanted)
        self._record.put(
            "names",
            folded=key_of(name),
            name=os.fsencode(name),
            relative=relative,
            location=absolute,
            size=size_and_time(photo).size,
            indexed=False,
        )
        return name

    def keep_only(self, photos: Iterable[str]) -> None:
        """Free the names of all other photos."""
        self._record.run("CREATE TEMP TABLE kept (folded BLOB)")
        for name in filter(None, map(self.known, photos)):
            self._record.put("kept", folded=key_of(name))
        self._record.run("DELETE FROM names WHERE folded NOT IN (SELECT folded FROM kept)")

    def of_deleted_photos(self) -> Iterator[str]:
        """Not of those whose whole folder is missing, which may only be moved or unplugged."""
        for row in self._record.rows("SELECT * FROM names"):
            beside, absolute = self._places(row)
            is_folder_there = absolute.parent.is_dir() or beside.parent == Path(self._folder)
            if is_folder_there and not (beside.exists() or absolute.exists()):
                yield os.fsdecode(row["name"])

    def _known(self, relative: bytes, absolute: bytes) -> str | None:
        row = self._record.first("SELECT name FROM names WHERE location = ?", absolute)
        row = row or self._record.first("SELECT name FROM names WHERE relative = ?", relative)
        return os.fsdecode(row["name"]) if row else None

    def _free_name(self, photo: str, wanted: str) -> str:
        name = next(
            name
            for name in self._choices(wanted, Path(photo).suffix)
            if all(self._is_same_photo(rival, photo) for rival in self._rivals(name))
        )
        if name != wanted:
            log.warning("%s: its files are named %s, as %s is taken", photo, name, wanted)
        return name

    def _choices(self, wanted: str, suffix: str) -> Iterator[str]:
        longer = wanted.removesuffix(suffix) + suffix
        yield from (wanted, longer)
        yield from (f"{longer}-{number}" for number in itertools.count(2))

    def _rivals(self, name: str) -> Iterator[sqlite3.Row]:
        """The photos that have this name, or one whose files could be called as this one's are."""
        key, first_face = key_of(name), key_of(_first_face(name))
        yield from self._record.rows("SELECT * FROM names WHERE folded IN (?, ?)", key, first_face)
        query = "SELECT * FROM names WHERE folded BETWEEN ? AND ?"  # the colon follows the digits
        for row in self._record.rows(query, key + b"_1", key + b"_:"):
            if key_of(_first_face(os.fsdecode(row["name"]))) == key:
                yield row

    def _is_same_photo(self, row: sqlite3.Row, photo: str) -> bool:
        """By another path, or moved from where it was."""
        places = self._places(row)
        if existing := [place for place in places if place.exists()]:
            return any(is_same_file(place, photo) for place in existing)
        return (places[0].name, row["size"]) == (Path(photo).name, size_and_time(photo).size)

    def _paths(self, photo: str) -> tuple[bytes, bytes]:
        return os.fsencode(path_from(self._folder, photo)), os.fsencode(location(photo))

    def _places(self, row: sqlite3.Row) -> tuple[Path, Path]:
        """Where a name's photo is if it was moved with this folder, and if it was not."""
        return Path(self._folder, os.fsdecode(row["relative"])), Path(os.fsdecode(row["location"]))


def _first_face(name: str) -> str:
    further = FURTHER_FACE.fullmatch(name)
    return further[1] if further else name
