"""Results from the formats that hold every field: JSON lines, CSV and Parquet."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from pifa.arrays import Floats
from pifa.camera import Camera, camera_for
from pifa.errors import DataError, blaming
from pifa.extras import require_extra
from pifa.face import Face, Pose
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.storage.contents import parse_json
from pifa.writers.fields import MESH_FIELDS, POINT_FIELDS
from pifa.writers.format import Result
from pifa.writers.measures import CAMERA_COLUMNS, IRIS_COLUMNS
from pifa.writers.rows import ResultCells
from pifa.writers.table import FaceCells

Row = Mapping[str, Any]

_PARQUET_START = b"PAR1"
_ROWS_AT_ONCE = 1024
_BOX_COLUMNS = "x0", "y0", "x1", "y1"
_LARGEST = 1e9  # far beyond any image. Much larger numbers would overflow in the mesh
_EMPTY = None, "", "NA"  # R writes NA for an empty cell


def read_results(path: str | os.PathLike[str], scheme: Scheme | None = None) -> Iterator[Result]:
    """The results in a file that `pifa align` or a `Writer` wrote, one for each image or frame.

    They are read as they are asked for, so the file may be larger than the memory.

    Args:
        path: JSON lines, CSV or Parquet, which is known by its content.
        scheme: that of the model, if it was your own. Without it, 68 points are taken for the
            usual ones, and any others are numbered.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"results are read from a path, not from a {type(path).__name__}")
    with blaming(path):
        Path(path).stat()  # a missing file is told now, and not at the first result
    return _results(Path(path), scheme)


def _results(path: Path, scheme: Scheme | None) -> Iterator[Result]:
    damaged = "is not pifa's JSON lines, CSV or Parquet, or is damaged"
    with blaming(path, DataError, damaged), path.open("rb") as file:
        start = file.peek(len(_PARQUET_START)).removeprefix(b"\xef\xbb\xbf").lstrip()
        if start.startswith(_PARQUET_START):
            yield from _grouped(_parquet_rows(file), scheme)
        elif start.startswith(b"{"):
            lines = (parse_json(line) for line in file if line.strip())
            yield from (_json_result(line, scheme) for line in lines)
        else:
            with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
                yield from _grouped(_csv_rows(text), scheme)


def _json_result(line: Row, scheme: Scheme | None) -> Result:
    result = _result(line, [])
    for face in line["faces"]:
        # These become the cells that a table has.
        row = face | face["pose"] | (face.get("blendshapes") or {})
        row |= zip(_BOX_COLUMNS, face["box"], strict=True)
        row |= {f"camera_{name}": value for name, value in (face.get("camera") or {}).items()}
        if irises := face.get("irises"):
            row |= zip(IRIS_COLUMNS, np.ravel(irises).tolist(), strict=True)
        result.faces.append(_face(row, scheme, result.size))
    return result


def _parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    require_extra("parquet", "reading Parquet")
    from pyarrow.parquet import ParquetFile

    table, unread = ParquetFile(file), [field.name for field in MESH_FIELDS]
    columns = [name for name in table.schema_arrow.names if name not in unread]
    for batch in table.iter_batches(_ROWS_AT_ONCE, columns=columns):
        lists = [field.name for field in POINT_FIELDS if field.name in batch.schema.names]
        # As arrays, since Python's lists would take a hundred times as long.
        arrays = {name: batch[name].to_numpy(zero_copy_only=False) for name in lists}
        for number, row in enumerate(batch.drop_columns(lists).to_pylist()):
            yield row | {name: arrays[name][number] for name in lists}


def _csv_rows(file: IO[str]) -> Iterator[Row]:
    reader = csv.reader(file, strict=True)
    columns = next(reader, [])
    for name in (*ResultCells._fields, *FaceCells._fields):
        if columns and name not in columns:
            raise ValueError(f"its first line has no column {name} between commas")
    points = sum(name.startswith("visibility_") for name in columns)
    present = [field for field in POINT_FIELDS if f"{field.prefixes[0]}_0" in columns]
    point_columns = {field: field.columns(points) for field in present}
    for cells in filter(any, reader):
        if len(cells) != len(columns):
            raise ValueError(f"line {reader.line_num} has {len(cells)} of {len(columns)} cells")
        row: dict[str, Any] = dict(zip(columns, cells, strict=True))
        for field, names in point_columns.items() if _whole(row["face"]) is not None else ():
            values = np.array(
                ["nan" if row[name] in _EMPTY else row[name] for name in names], float
            )
            row[field.name] = values.reshape(len(field.prefixes), -1).T
        yield row


def _grouped(rows: Iterable[Row], scheme: Scheme | None) -> Iterator[Result]:
    """A table's rows, joined for as long as they are further faces of one picture."""
    result, last_number = None, None
    for row in rows:
        number, picture = _whole(row["face"]), _result(row, [])
        follows = number is not None and last_number is not None and number > last_number
        if not (result and follows and result._replace(faces=[]) == picture):
            if result:
                yield result
            result = picture
        if number is not None:
            result.faces.append(_face(row, scheme, result.size))
        last_number = number
    if result:
        yield result


def _result(row: Row, faces: list[Face]) -> Result:
    width, height = _whole(row["width"]), _whole(row["height"])
    return Result(
        source=str(row["source"]),
        size=(width, height) if width and height else None,
        faces=faces,
        error=None if row["error"] in _EMPTY else row["error"],
        frame=_whole(row.get("frame")),
        time=_number(row.get("time")),
    )


def _face(row: Row, scheme: Scheme | None, size: tuple[int, int] | None) -> Face:
    points = np.size(row["visibility"])
    scheme = scheme or _scheme_of(points)
    if points != len(scheme):
        raise ValueError(f"a face has {points} points, and its scheme {len(scheme)}")
    arrays: dict[str, Any] = {"extra_outputs": {}}
    for field in POINT_FIELDS:
        if field.is_extra and field.name not in row:  # the file is older than the field
            continue
        values: Any = np.array(row[field.name], field.dtype, order="C").reshape(field.shape(points))
        if not field.is_extra:
            if not (np.abs(values) < _LARGEST).all():
                raise ValueError(f"some of a face's {field.name} are missing, or out of range")
            arrays[field.name] = values
        elif not np.isnan(values).all():
            arrays["extra_outputs"][field.name] = values
    numbers = _numbers(row, ("score", "yaw", "pitch", "roll", *_BOX_COLUMNS))
    if numbers is None:
        raise ValueError("a face lacks its score, an angle or its box")
    score, yaw, pitch, roll, *box = numbers.tolist()
    irises, camera = _numbers(row, IRIS_COLUMNS), _numbers(row, CAMERA_COLUMNS)
    if camera is not None and camera[:2].min() <= 0:
        raise ValueError("a camera's focal length is not positive")
    return Face(
        **arrays,
        box=np.array(box),
        pose=Pose(rotation_from_angles(yaw, pitch, roll), yaw=yaw, pitch=pitch, roll=roll),
        score=score,
        scheme=scheme,
        id=_whole(row["id"]),
        irises=None if irises is None else irises.reshape(2, 2),
        blendshape_weights=_numbers(row, BLENDSHAPES),
        camera=size and camera_for(size) if camera is None else Camera(*camera.tolist()),
        image_size=size,
    )


def _numbers(row: Row, columns: tuple[str, ...]) -> Floats | None:
    """None if any is lacking, as for a model without them or in a file of an earlier release."""
    values = np.array([_number(row.get(name)) for name in columns], float)
    return values if np.isfinite(values).all() else None


@lru_cache
def _scheme_of(points: int) -> Scheme:
    built_in = Scheme.built_in(BUILT_IN)
    if points == len(built_in):
        return built_in
    return Scheme("numbered", names=tuple(map(str, range(points))), edges=(), mirror_pairs=())


def _number(cell: Any) -> float | None:
    return None if cell in _EMPTY else float(cell)


def _whole(cell: Any) -> int | None:
    """pandas writes whole numbers back as 400.0, in a column that has an empty cell."""
    number = _number(cell)
    return None if number is None else int(number)
