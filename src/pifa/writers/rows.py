"""What all tables share: their first columns, and how CSV writes a cell."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from pifa.writers.format import Format, Result

Cell = str | float | None


class ResultCells(NamedTuple):
    """The first columns, which tell what a row is about."""

    source: str
    width: int | None
    height: int | None
    error: str | None
    frame: int | None
    time: float | None
    face: int | None
    id: int | None

    @classmethod
    def of(cls, result: Result, face_number: int | None) -> "ResultCells":
        """For one face's row or, with no number, for the row that stands for no face."""
        width, height = result.size or (None, None)
        return cls(
            source=escaped(result.source),
            width=width,
            height=height,
            error=result.error and escaped(result.error),
            frame=result.frame,
            time=result.time,
            face=face_number,
            id=None if face_number is None else result.faces[face_number].id,
        )


def escaped(text: str) -> str:
    """Text that UTF-8 can hold. A file's name may be other bytes, which become escapes."""
    return text.encode(errors="backslashreplace").decode()


def cells(values: Iterable[Cell]) -> bytes:
    return ",".join(map(_cell, values)).encode(errors="backslashreplace")


def _cell(value: Cell) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    # A spreadsheet would take such text for a formula. With this prefix, a path is still the same.
    if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r")):
        value = f"./{value}"
    # Text is always quoted, as some spreadsheets also split at semicolons.
    return '"' + value.replace('"', '""') + '"'


def numbers(values: NDArray[Any]) -> bytes:
    """As `cells`, twenty times as fast. Of (N,axes) values, all the first axis comes first."""
    flat = np.ravel(values.T)
    flat = flat.view(np.uint8) if flat.dtype == bool else flat
    text = orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY)
    return text.translate(None, b"[]nul")  # NaN is JSON's null, and becomes an empty cell


def row(*parts: bytes) -> bytes:
    return b",".join(parts) + b"\n"


class CsvFormat(Format):
    """A header, and at least one row for each image or frame."""

    @cached_property
    def columns(self) -> list[str]:
        raise NotImplementedError

    @property
    def header(self) -> bytes:
        return row(",".join(self.columns).encode())

    def padded_row(self, values: Iterable[Cell]) -> bytes:
        """A whole row, whose later cells are empty."""
        given = list(values)
        return row(cells(given) + b"," * (len(self.columns) - len(given)))
