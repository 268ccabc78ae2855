"""Sets of 3D landmarks, one for each head."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pifa.arrays import Floats
from pifa.errors import DataError, blaming
from pifa.readers import meshes
from pifa.readers.labels.files import list_files
from pifa.readers.labels.items import MAX_FACE_BYTES, Items
from pifa.readers.labels.pts import read_rows
from pifa.readers.tables import read_table
from pifa.storage.contents import File, parse_array, read_bytes

_SUFFIXES = ".npy", ".csv", ".txt", ".pts", ".xyz"


def read_shapes(paths: Iterable[str | os.PathLike[str]]) -> tuple[Floats, list[str]]:
    """(n,N,3) points from files and folders of them, and where each set is written."""
    shapes: dict[str, Floats] = {}
    items = Items()
    for path in map(Path, paths):
        with blaming(path):
            found = (
                [f for f in list_files(path) if f.suffix.lower() in _SUFFIXES]
                if path.is_dir()
                else [path]
            )
        if not found:
            raise DataError(f"{path}: holds no files that end in {', '.join(_SUFFIXES)}")
        for file in found:
            with items.reading(file):
                if file.suffix.lower() not in _SUFFIXES:
                    raise ValueError(f"does not end in {', '.join(meshes.SUFFIXES + _SUFFIXES)}")
                array = _read_points(file)
                if array.ndim not in (2, 3) or array.shape[-1] != 3 or not array.size:
                    raise ValueError(f"holds {array.shape} values, not (N,3) or (n,N,3)")
                if not np.isfinite(array).all():
                    raise ValueError("has a missing point")
                many = {f"{file}, head {i}": shape for i, shape in enumerate(array)}
                shapes |= many if array.ndim == 3 else {str(file): array}
    items.usual_count([(place, len(shape)) for place, shape in shapes.items()])
    return np.array([*shapes.values()], np.float64), [*shapes]


def _read_points(file: File) -> Floats:
    if file.suffix.lower() == ".npy":
        return parse_array(read_bytes(file)).astype(np.float64, casting="same_kind")
    if table := read_table(read_bytes(file, MAX_FACE_BYTES), {*"xyz"}.issubset):
        return np.array([row or [np.nan] * 3 for row in table.numbers([*"xyz"])])
    return read_rows(file, 3)
