"""The files in a folder of crops, meshes or labels, and the record of which of them pifa wrote."""

import logging
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pifa.errors import OutputError, UnwritableError, listing
from pifa.storage.files import adding, writing
from pifa.storage.paths import is_within, path_from
from pifa.writers.face_names import FaceNames, key_of
from pifa.writers.format import Encoded
from pifa.writers.per_face import Meshes, PerFace, Pts
from pifa.writers.record import Record

log = logging.getLogger(__name__)

_KINDS = {".pts": Pts.kind, ".glb": Meshes.kind, ".obj": Meshes.kind}


class FaceFiles:
    """Writes the files. It deletes only those that it wrote, and that are unchanged."""

    def __init__(self, format: PerFace, record: Record) -> None:
        self._format, self._record = format, record
        self._names = FaceNames(format.folder, record)
        self._left_behind: dict[str, None] = {}  # an ordered set
        # A companion's name is longer than that of the face's own file.
        if earlier := record.first("SELECT path FROM files ORDER BY length(path)"):
            kind = _KINDS.get(Path(os.fsdecode(earlier["path"])).suffix, PerFace.kind)
            if kind != format.kind:
                raise OutputError(
                    f"{format.folder}: holds {kind}. Give this job a folder of its own"
                )

    def name_for(self, photo: str, wanted: str) -> str:
        return self._format.fixed_name or self._names.claim(photo, wanted)

    def write(self, name: str, encoded: Encoded) -> None:
        """Without overwriting, a file of ours that the user has edited stays as it is."""
        files = dict(encoded.files)
        if not self._format.overwrite:
            files = {path: files[path] for path in files if path not in self._left_behind}
            for path, content in files.items():
                _refuse_other_content(self._format.folder / path, content)
        self._record.run("UPDATE names SET indexed = TRUE WHERE folded = ?", key_of(name))
        # They are recorded first, so that not even a kill leaves a file that no run knows of.
        for path, content in files.items():
            row = {"name": key_of(name), "path": os.fsencode(path), "checksum": zlib.crc32(content)}
            self._record.put("files", **row)
        self._record.commit()
        for path, content in files.items():
            with adding(self._format.folder / path, "replace") as partial:
                partial.write_bytes(content)
            self._left_behind.pop(path, None)

    def are_all_there(self, photo: str) -> bool:
        rows = self._files_of(self._names.known(photo) or "")
        return all((self._format.folder / os.fsdecode(row["path"])).exists() for row in rows)

    def recorded(self, path: str) -> bool:
        """Whether a file is one that was written here."""
        below = path_from(self._format.folder, path)
        stem = below.rpartition(".")[0].removesuffix(".obj")  # a mesh's texture has both suffixes
        names = stem, stem.rpartition("_")[0], stem.rpartition("/")[0]
        query = "SELECT 1 FROM files WHERE name IN (?, ?, ?) AND path = ?"
        return self._record.first(query, *map(key_of, names), os.fsencode(below)) is not None

    def rows_of_earlier_runs(self) -> Iterator[bytes]:
        """For the index: the labels that stay, of photos that this job has not done."""
        if self._format.files_stand_alone:
            query = "SELECT location, path FROM names JOIN files ON files.name = folded"
            for row in self._record.rows(f"{query} WHERE NOT indexed"):
                yield self._format.bare_row(os.fsdecode(row["location"]), os.fsdecode(row["path"]))

    def free_stale_names(self, photos: Iterable[str]) -> None:
        """When crops of these photos replace the older ones, the names of all others are free."""
        if not self._format.files_stand_alone:
            self._names.keep_only(photos)

    def remove_files_of(self, name: str, photo_is_readable: bool = True) -> None:
        """Before a photo is done again, as it may now have fewer faces."""
        if photo_is_readable or not self._format.files_stand_alone:
            self._remove(self._files_of(name))

    def remove_stale_files(self) -> None:
        """When the index is replaced. Labels stay for as long as their photo does."""
        if self._format.files_stand_alone:
            for name in self._names.of_deleted_photos():
                self.remove_files_of(name)
        else:
            self._remove(self._record.rows("SELECT * FROM files"))

    def report_left_behind(self) -> None:
        if self._left_behind:
            log.warning(
                "%s: these files of an earlier run stay, as they were edited or are in use:%s",
                self._format.folder,
                listing(list(self._left_behind)),
            )

    def _files_of(self, name: str) -> list[sqlite3.Row]:
        return list(self._record.rows("SELECT * FROM files WHERE name = ?", key_of(name)))

    def _remove(self, rows: Iterable[sqlite3.Row]) -> None:
        for row in rows:
            path = os.fsdecode(row["path"])
            if _remove_unchanged(self._format.folder, path, row["checksum"]):
                statement = "DELETE FROM files WHERE name = ? AND path = ?"
                self._record.run(statement, row["name"], row["path"])
            else:
                self._left_behind[path] = None


def _refuse_other_content(file: Path, content: bytes) -> None:
    with writing(file, UnwritableError):
        if os.path.lexists(file) and not (file.is_file() and file.read_bytes() == content):
            raise UnwritableError(f"{file}: exists, with other content. Overwriting is off")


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
