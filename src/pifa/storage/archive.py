"""The model file: a zip of `card.json`, `.npy` arrays and `.onnx` graphs, and no pickle."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pifa.errors import ModelError, PifaError
from pifa.storage.files import replacing

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 256 * 2**20
_CARD = "card.json"


class Archive(NamedTuple):
    card: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    graphs: dict[str, bytes]


@contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report any failure to make sense of a model file as that file's fault."""
    try:
        yield
    except PifaError:
        raise
    except Exception as error:  # zipfile, NumPy and ONNX Runtime share no narrower base
        if isinstance(error, OSError) and error.filename:
            raise ModelError(f"{path}: {error.strerror}") from error
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(f"{path}: damaged, or not a pifa model: {cause}") from error


def read_archive(path: Path) -> Archive:
    with blaming(path), zipfile.ZipFile(path) as file:
        if sum(member.file_size for member in file.infolist()) > MAX_UNPACKED_BYTES:
            raise ModelError(
                f"{path}: unpacks to more than the limit, {MAX_UNPACKED_BYTES:,} bytes"
            )
        members = {name: file.read(name) for name in file.namelist()}
        archive = Archive(json.loads(members[_CARD]), {}, {})
        if (version := archive.card.pop("format_version")) != FORMAT_VERSION:
            raise ModelError(f"{path}: has format version {version}, which needs a newer pifa")
        for name, content in members.items():
            stem, _, kind = name.rpartition(".")
            if kind == "npy":
                array = np.load(io.BytesIO(content), allow_pickle=False)
                archive.arrays[stem] = np.ascontiguousarray(array)
            elif kind == "onnx":
                archive.graphs[stem] = content
    return archive


def write_archive(path: Path, archive: Archive) -> None:
    """The same content always gives the same bytes."""
    members = {
        _CARD: json.dumps({"format_version": FORMAT_VERSION, **archive.card}, indent=1).encode()
    }
    for name, array in archive.arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    members |= {f"{name}.onnx": graph for name, graph in archive.graphs.items()}
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as file:
        for name, content in members.items():
            file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
