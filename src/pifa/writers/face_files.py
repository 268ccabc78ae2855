"""The files in a folder of crops or labels: which photo each belongs to, from run to run.

A photo's files share a name: `a` stands for `a.pts`, `a_2.pts` and, for a video, `a/000123.pts`.
"""

import itertools
import logging
import os
import re
import sqlite3
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pifa.errors import listing
from pifa.readers.named_files import folded
from pifa.storage.files import adding
from pifa.storage.paths import is_same_file, is_within, path_from, real_path
from pifa.writers.format import Encoded
from pifa.writers.per_face import PerFace
from pifa.writers.record import Record

log = logging.getLogger(__name__)

FURTHER_FACE = re.compile(r"(?s)(.*)_([2-9]|[1-9]\d+)")
"""The name of a photo's second, third or later face. Its first group is the photo's name."""


class FaceFiles:
    """Names and writes the files. It deletes only those that it wrote, and that are unchanged."""

    def __init__(self, format: PerFace, record: Record) -> None:
        self._format, self._record = format, record
        self._folder = real_path(format.folder)
        self._left_behind: dict[str, None] = {}  # an ordered set

    def name_for(self, photo: str, wanted: str) -> str:
        """The name that the photo had in an earlier run, or else a free one, `wanted` if it is."""
        if self._format.fixed_name:
            return self._format.fixed_name
        owner = self._owner(photo)
        if known := self._record.first("SELECT name FROM names WHERE owner = ?", owner):
            return os.fsdecode(known["name"])
        suffix = os.path.splitext(photo)[1]  # noqa: PTH122 (a `Path` takes longer)
        longer = wanted.removesuffix(suffix) + suffix
        numbered = (f"{longer}-{number}" for number in itertools.count(2))
        name = next(
            name
            for name in itertools.chain([wanted, longer], numbered)
            if all(self._may_share(rival, photo) for rival in self._rivals(name))
        )
        if name != wanted:
            log.warning("%s: its files are named %s, as %s is taken", photo, name, wanted)
        statement = "INSERT OR REPLACE INTO names VALUES (?, ?, ?)"
        self._record.run(statement, _key(name), os.fsencode(name), owner)
        return name

    def write(self, name: str, encoded: Encoded) -> None:
        if not encoded.files:
            return
        # They are recorded first, so that not even a kill leaves a file that no run knows of.
        for path, content in encoded.files:
            statement = "INSERT OR REPLACE INTO files VALUES (?, ?, ?)"
            self._record.run(statement, _key(name), os.fsencode(path), zlib.crc32(content))
        self._record.commit()
        for path, content in encoded.files:
            file = self._format.folder / path
            with adding(file, "replace" if self._format.overwrite else "refuse") as partial:
                partial.write_bytes(content)
            self._left_behind.pop(path, None)

    def are_all_there(self, photo: str) -> bool:
        query = "SELECT path FROM names JOIN files ON files.name = folded WHERE owner = ?"
        rows = self._record.rows(query, self._owner(photo))
        return all((self._format.folder / os.fsdecode(row["path"])).exists() for row in rows)

    def recorded(self, path: str) -> bool:
        """Whether a file is one that was written here."""
        below = path_from(self._folder, path)
        stem = below.rpartition(".")[0]
        names = stem, stem.rpartition("_")[0], stem.rpartition("/")[0]
        query = "SELECT 1 FROM files WHERE name IN (?, ?, ?) AND path = ?"
        return self._record.first(query, *map(_key, names), os.fsencode(below)) is not None

    def free_stale_names(self, photos: Iterable[str]) -> None:
        """When crops of these photos replace the older ones, the names of all others are free."""
        if self._format.files_stand_alone:
            return
        self._record.run("CREATE TEMP TABLE kept (owner BLOB)")
        for photo in photos:
            self._record.run("INSERT INTO kept VALUES (?)", self._owner(photo))
        self._record.run("DELETE FROM names WHERE owner NOT IN (SELECT owner FROM kept)")

    def remove_files_of(self, name: str) -> None:
        """Before a photo is done again, as it may now have fewer faces."""
        self._remove(list(self._record.rows("SELECT * FROM files WHERE name = ?", _key(name))))

    def remove_stale_files(self) -> None:
        """When the index is replaced. Labels stay for as long as their photo does."""
        if not self._format.files_stand_alone:
            self._remove(self._record.rows("SELECT * FROM files"))
            return
        for row in self._record.rows("SELECT name, owner FROM names"):
            photo = self._photo(row)
            # Where the whole folder is missing, it may only have been moved or unplugged.
            if photo.parent.is_dir() and not photo.exists():
                self.remove_files_of(os.fsdecode(row["name"]))

    def report_left_behind(self) -> None:
        if self._left_behind:
            log.warning(
                "%s: these files of an earlier run stay, as they were edited or are in use:%s",
                self._format.folder,
                listing(list(self._left_behind)),
            )

    def _remove(self, rows: Iterable[sqlite3.Row]) -> None:
        for row in rows:
            path = os.fsdecode(row["path"])
            if _remove_unchanged(self._format.folder, path, row["checksum"]):
                statement = "DELETE FROM files WHERE name = ? AND path = ?"
                self._record.run(statement, row["name"], row["path"])
            else:
                self._left_behind[path] = None

    def _rivals(self, name: str) -> list[sqlite3.Row]:
        """The photos that have this name, or one whose files could be called as this one's are."""
        first_face = found[1] if (found := FURTHER_FACE.fullmatch(name)) else name
        key = _key(name)
        query = "SELECT * FROM names WHERE folded IN (?, ?) OR folded BETWEEN ? AND ?"
        rows = self._record.rows(query, key, _key(first_face), key + b"_1", key + b"_:")
        return [
            row
            for row in rows
            if row["folded"] in (key, _key(first_face)) or _is_further_face(row["folded"], key)
        ]

    def _may_share(self, rival: sqlite3.Row, photo: str) -> bool:
        """Whether it is the same photo, by another path or moved from where it was."""
        theirs = self._photo(rival)
        return is_same_file(theirs, photo) or (self._format.overwrite and not theirs.exists())

    def _owner(self, photo: str) -> bytes:
        return os.fsencode(path_from(self._folder, photo))

    def _photo(self, row: sqlite3.Row) -> Path:
        return Path(self._folder, os.fsdecode(row["owner"]))


def _key(name: str) -> bytes:
    """Names that differ only in their case are one name on most users' disks."""
    return os.fsencode(folded(name))


def _is_further_face(key: bytes, first_face: bytes) -> bool:
    found = FURTHER_FACE.fullmatch(os.fsdecode(key))
    return found is not None and found[1] == os.fsdecode(first_face)


def _remove_unchanged(folder: Path, path: str, checksum: int) -> bool:
    """Whether the file is gone. A subfolder that it leaves empty goes too."""
    file = folder / path
    try:
        if not is_within(file, folder) or zlib.crc32(file.read_bytes()) != checksum:
            return False
        file.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            (folder / parent).rmdir()
    return True
