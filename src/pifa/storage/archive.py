"""The model file: a zip of `card.json`, `.npy` arrays and `.onnx` graphs, and no pickle."""

import io
import json
import zipfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pifa.errors import ModelError, blaming
from pifa.storage.contents import open_zip, parse_array, read_json, unpack
from pifa.storage.files import replacing
from pifa.storage.migration import from_format_1

FORMAT_VERSION = 2
# Each older version's migration to the next one.
_MIGRATIONS = {1: from_format_1}
# Far above any real model. They keep a damaged or hostile file from taking all the memory.
MAX_UNPACKED_BYTES, MAX_CARD_BYTES, MAX_MEMBERS = 256 * 2**20, 16 * 2**20, 20_000
_CARD = "card.json"


class Archive(NamedTuple):
    """A model file's content. Arrays and graphs go by their members' names, less the suffix."""

    card: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    graphs: dict[str, bytes]


def blaming_model(path: Path) -> AbstractContextManager[None]:
    """Within it, any fault becomes a ModelError that names the file."""
    return blaming(path, ModelError, "damaged, or not a pifa model")


def read_archive(path: Path) -> Archive:
    """A model file of any version, as one of the present version."""
    with blaming_model(path):
        _refuse_past(path, path.stat().st_size, MAX_UNPACKED_BYTES, "bytes")
        with open_zip(path) as file:
            sizes = [member.file_size for member in file.infolist()]
            _refuse_past(path, len(sizes), MAX_MEMBERS, "members")
            _refuse_past(path, sum(sizes), MAX_UNPACKED_BYTES, "bytes unpacked")
            card = read_json(zipfile.Path(file, _CARD), MAX_CARD_BYTES)
            archive = Archive(card=card, arrays={}, graphs={})
            version = archive.card.pop("format_version")
            if version not in (*_MIGRATIONS, FORMAT_VERSION):
                raise ModelError(f"{path}: has format version {version}, which needs a newer pifa")
            for name in dict.fromkeys(file.namelist()):
                stem, _, kind = name.rpartition(".")
                if kind == "npy":
                    archive.arrays[stem] = parse_array(unpack(file, name))
                elif kind == "onnx":
                    archive.graphs[stem] = unpack(file, name)
        for older in range(version, FORMAT_VERSION):
            _MIGRATIONS[older](archive.card, archive.arrays, archive.graphs)
    return archive


def _refuse_past(path: Path, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ModelError(f"{path}: has {count:,} {unit}, and the limit is {limit:,}")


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
