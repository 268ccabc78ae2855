"""An output's record: a hidden SQLite file beside it that tells what made it.

It is a database so that a job of millions of files needs no more memory than one of ten, and so
that it is whole after a kill. Paths are stored as bytes, since not every name is valid UTF-8.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pifa.errors import OutputError
from pifa.storage.paths import companion

# The output's lock already keeps others out, and SQLite's own locks fail on some network drives.
_WITHOUT_LOCKS = "win32-none" if os.name == "nt" else "unix-none"
_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN;
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;

-- Each input that was written, by its position among the inputs, and the bytes that it gave.
-- `path` is as the user spelled it, and `location` is absolute. A failed video may have results.
CREATE TABLE IF NOT EXISTS inputs (
    position INTEGER PRIMARY KEY, path BLOB, location BLOB, size INTEGER, modified_ns INTEGER,
    failed INTEGER, has_results INTEGER, start INTEGER, length INTEGER, checksum INTEGER
);

-- In a folder of crops or labels: the photo that each name belongs to, and the files of each name.
-- The photo is known both from this folder and absolutely, as either of the two may be moved.
CREATE TABLE IF NOT EXISTS names (
    folded BLOB PRIMARY KEY, name BLOB, relative BLOB, location BLOB, size INTEGER, indexed INTEGER
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS names_by_relative ON names (relative);
CREATE INDEX IF NOT EXISTS names_by_location ON names (location);
CREATE TABLE IF NOT EXISTS files (
    name BLOB, path BLOB, checksum INTEGER, PRIMARY KEY (name, path)
) WITHOUT ROWID;
"""
_DAMAGE = "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"


def record_path(output: Path) -> Path:
    return companion(output, "job")


class Record:
    """Only the holder of the output's lock may open it. What is not committed is undone."""

    def __init__(self, output: Path) -> None:
        self._output, self._path = output, record_path(output)
        self.is_new = not self._path.exists()
        """Whether nothing has ever been committed to it."""
        with self._translating_errors():
            address = f"file:{quote(os.fsencode(self._path), safe='')}?vfs={_WITHOUT_LOCKS}"
            self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
            self._database.row_factory = sqlite3.Row
            self._database.executescript(_SET_UP)

    def run(self, statement: str, *values: object) -> None:
        with self._translating_errors():
            self._database.execute(statement, values)

    def put(self, table: str, **row: object) -> None:
        """Add a row, in the place of any that has its key."""
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        self.run(f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({marks})", *row.values())

    def rows(self, query: str, *values: object) -> Iterator[sqlite3.Row]:
        with self._translating_errors():
            for row in self._database.execute(query, values):  # noqa: UP028 (it must not be closed)
                yield row

    def first(self, query: str, *values: object) -> sqlite3.Row | None:
        return next(self.rows(f"{query} LIMIT 1", *values), None)

    def fact(self, key: str) -> Any:
        row = self.first("SELECT value FROM facts WHERE key = ?", key)
        with self._translating_errors():
            return row and json.loads(row["value"])

    def set_fact(self, key: str, value: object) -> None:
        self.put("facts", key=key, value=json.dumps(value))

    def forget_job(self) -> None:
        """All but which files in the folder are whose."""
        self.run("DELETE FROM facts")
        self.run("DELETE FROM inputs")
        self.run("UPDATE names SET indexed = FALSE")

    def commit(self) -> None:
        with self._translating_errors():
            self._database.commit()
        self.is_new = False

    def close(self) -> None:
        self._database.close()
        if self.is_new:
            with suppress(OSError):
                self._path.unlink()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError, json.JSONDecodeError) as error:
            if getattr(error, "sqlite_errorname", _DAMAGE[0]).startswith(_DAMAGE):
                raise OutputError(f"{self._path}: is damaged. Delete it, and start anew") from error
            raise OutputError(f"{self._output}: cannot be written: {error}") from error
