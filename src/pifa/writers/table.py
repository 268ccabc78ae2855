"""Every field, with a row for each face: as CSV, or as Parquet."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from pifa.face import Face
from pifa.writers.fields import (
    ANGLE_DECIMALS,
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Openings,
    PointField,
)
from pifa.writers.format import Document, Encoded, EveryField, Origin, Result
from pifa.writers.measures import MEASURE_COLUMNS, Measures
from pifa.writers.rows import CsvFormat, ResultCells, cells, numbers, row

_ROW_GROUP = 4096  # rows of Parquet that are held in memory


class FaceCells(NamedTuple):
    """The columns that sum a face up."""

    view: str
    score: float
    yaw: float
    pitch: float
    roll: float
    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def of(cls, face: Face) -> "FaceCells":
        x0, y0, x1, y1 = face.box.round(PIXEL_DECIMALS).tolist()
        return cls(
            view=face.view,
            score=round(face.score, SCORE_DECIMALS),
            yaw=round(face.pose.yaw, ANGLE_DECIMALS),
            pitch=round(face.pose.pitch, ANGLE_DECIMALS),
            roll=round(face.pose.roll, ANGLE_DECIMALS),
            x0=x0,
            y0=y0,
            x1=x1,
            y1=y1,
        )


class Csv(EveryField, CsvFormat):
    name = "csv"

    @cached_property
    def _fields(self) -> list[PointField]:
        """The x and y of `points_3d` also stand for `points`, which are the same."""
        return [field for field in self.point_fields if field.name != "points"]

    @cached_property
    def columns(self) -> list[str]:
        points = [name for field in self._fields for name in field.columns(len(self.scheme))]
        return [
            *ResultCells._fields,
            *FaceCells._fields,
            *points,
            *Openings._fields,
            *MEASURE_COLUMNS,
        ]

    def encode(self, result: Result, origin: Origin) -> Encoded:
        rows = [
            row(
                cells(ResultCells.of(result, number) + FaceCells.of(face)),
                *(numbers(field.rounded(face)) for field in self._fields),
                cells(Openings.of(face)),
                numbers(Measures.of(face).values()),
            )
            for number, face in enumerate(result.faces)
        ]
        return Encoded(b"".join(rows) or self.padded_row(ResultCells.of(result, None)))


class _EncodedRow(NamedTuple):
    cells: dict[str, Any]
    points: bytes
    """Every point field as float32, one after the other. Empty in a row without a face."""


class Parquet(EveryField, Document):
    """The points' fields are lists, as a thousand columns would swell every row group.

    An encoded row is a JSON line of its single cells, and then the bytes of any points.
    """

    name = "parquet"
    extra = "parquet"

    def encode(self, result: Result, origin: Origin) -> Encoded:
        parts = []
        for number, face in enumerate(result.faces):
            groups = ResultCells.of(result, number), FaceCells.of(face), Openings.of(face)
            measures = zip(MEASURE_COLUMNS, Measures.of(face).values().tolist(), strict=True)
            fields = [field.values(face) for field in self.point_fields]
            points = np.concatenate(fields, axis=None, dtype=np.float32)
            parts += [_json_line(*groups, **dict(measures)), points.tobytes()]
        return Encoded(b"".join(parts) or _json_line(ResultCells.of(result, None)))

    def assemble(self, results: IO[bytes], document: IO[bytes]) -> None:
        from pyarrow.parquet import ParquetWriter

        rows, schema = self._rows(results), _parquet_schema(self.point_fields)
        with ParquetWriter(document, schema, use_dictionary=["source", "view"]) as writer:
            while group := list(islice(rows, _ROW_GROUP)):
                writer.write_table(self._table(group, schema))

    @cached_property
    def _widths(self) -> list[int]:
        """How many values of each point field a face has."""
        return [len(field.columns(len(self.scheme))) for field in self.point_fields]

    def _rows(self, results: IO[bytes]) -> Iterator[_EncodedRow]:
        face_bytes = sum(self._widths) * np.dtype(np.float32).itemsize
        for line in results:
            found = orjson.loads(line)
            yield _EncodedRow(found, b"" if found["face"] is None else results.read(face_bytes))

    def _table(self, rows: list[_EncodedRow], schema: Any) -> Any:
        import pyarrow

        values = np.frombuffer(b"".join(row.points for row in rows), np.float32)
        blocks = np.hsplit(values.reshape(-1, sum(self._widths)), np.cumsum(self._widths)[:-1])
        has_face = np.array([bool(row.points) for row in rows])
        faces_before = np.append(0, has_face.cumsum())
        lists = {
            field.name: pyarrow.ListArray.from_arrays(
                faces_before * width,
                block.ravel().astype(bool) if field.dtype is bool else block.ravel(),
                mask=pyarrow.array(~has_face),
            )
            for field, width, block in zip(self.point_fields, self._widths, blocks, strict=True)
        }
        columns = [
            lists[name] if name in lists else [row.cells.get(name) for row in rows]
            for name in schema.names
        ]
        return pyarrow.table(columns, schema=schema)


def _json_line(*groups: ResultCells | FaceCells | Openings, **more: float) -> bytes:
    named = {name: cell for group in groups for name, cell in group._asdict().items()} | more
    return orjson.dumps(named, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def _parquet_schema(fields: tuple[PointField, ...]) -> Any:
    import pyarrow

    types = dict.fromkeys(("source", "error", "view"), pyarrow.string())
    types |= dict.fromkeys(("width", "height", "frame", "face", "id"), pyarrow.int32())
    lists = {
        field.name: pyarrow.list_(pyarrow.bool_() if field.dtype is bool else pyarrow.float32())
        for field in fields
    }
    names = *ResultCells._fields, *FaceCells._fields, *lists, *Openings._fields, *MEASURE_COLUMNS
    return pyarrow.schema((name, (types | lists).get(name, pyarrow.float64())) for name in names)
