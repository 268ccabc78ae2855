"""A folder with a blurred copy of each input, under the input's name, and an index of them."""

import itertools
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pifa.blurring.settings import MARGIN, Style
from pifa.errors import UnwritableError
from pifa.readers.folders import INDEX
from pifa.storage.files import make_folder, writing
from pifa.storage.paths import companion, is_within, path_from
from pifa.writers.face_files import FaceFiles
from pifa.writers.face_names import FaceNames, key_of
from pifa.writers.format import Encoded, Origin, Result
from pifa.writers.per_face import PerFace
from pifa.writers.record import Record

_BLOCK_BYTES = 2**20


class CopyCells(NamedTuple):
    """An input's row in the index."""

    source: str
    file: str | None = None
    faces: int | None = None
    frames: int | None = None
    """Or pages. A still has one."""
    error: str | None = None


@dataclass(frozen=True)
class Copies(PerFace):
    """The fields have the names of `pifa blur`'s options."""

    style: Style = "blur"
    margin: float = MARGIN

    name = "copies"
    files_stand_alone = True

    @cached_property
    def columns(self) -> list[str]:
        return list(CopyCells._fields)

    @property
    def staging(self) -> Path:
        """The hidden folder in which copies are made. A video is too large to travel in memory."""
        return companion(self.target, "copies")

    def encode(self, result: Result, origin: Origin) -> Encoded:
        """Only an input that failed has a `Result`."""
        return Encoded(self.padded_row(CopyCells(result.source, error=result.error)))

    def encode_copy(self, cells: CopyCells, staged: Path) -> Encoded:
        return Encoded(self.padded_row(cells), staged=staged)


@contextmanager
def staging_folder(format: Copies) -> Iterator[None]:
    """For as long as a job runs. What a killed one left is cleared first."""
    shutil.rmtree(format.staging, ignore_errors=True)
    make_folder(format.staging)
    try:
        yield
    finally:
        shutil.rmtree(format.staging, ignore_errors=True)


class _CopyNames(FaceNames):
    def _choices(self, wanted: str, suffix: str) -> Iterator[str]:
        """A copy's name is its whole file's, so a number goes before the suffix."""
        yield wanted
        yield from (f"{wanted.removesuffix(suffix)}-{n}{suffix}" for n in itertools.count(2))


class CopyFiles(FaceFiles):
    """Moves whole copies into place. It deletes none, as their originals may be gone by now."""

    def __init__(self, format: Copies, record: Record) -> None:
        super().__init__(format, record)
        self._names = _CopyNames(format.folder, record)

    def write(self, name: str, encoded: Encoded) -> None:
        assert encoded.staged
        file, staged, key = self._format.folder / name, encoded.staged, key_of(name)
        with writing(file, UnwritableError):
            try:
                self._check_place(file, key)
                self._record.run("UPDATE names SET indexed = TRUE WHERE folded = ?", key)
                file.parent.mkdir(parents=True, exist_ok=True)
                # It is recorded first, so that not even a kill leaves a file that no run knows of.
                row = {"name": key, "path": os.fsencode(name), "checksum": _checksum(staged)}
                self._record.put("files", **row)
                self._record.commit()
                staged.replace(file)
            finally:
                staged.unlink(missing_ok=True)

    def recorded(self, path: str) -> bool:
        return bool(self._files_of(path_from(self._format.folder, path)))

    def remove_files_of(self, name: str, photo_is_readable: bool = True) -> None:
        """The new copy replaces the old one, or else the old one stays."""

    def remove_stale_files(self) -> None:
        """No copy is stale."""

    def _check_place(self, file: Path, key: bytes) -> None:
        """No input lies within the folder, so a copy that stays within it replaces none."""
        folder = self._format.folder
        if not is_within(file.parent, folder) or file.is_symlink():
            raise UnwritableError(f"{file}: is reached by a link, which may lead to an original")
        if key == key_of(INDEX):
            raise UnwritableError(f"{file}: is the name of the index")
        if file.exists() and not self._format.overwrite:
            row = self._record.first("SELECT checksum FROM files WHERE name = ?", key)
            if not (row and row["checksum"] == _checksum(file)):
                raise UnwritableError(f"{file}: exists, with other content. Overwriting is off")


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum
