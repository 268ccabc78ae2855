"""What a file or a zip's member holds, within limits. Each fault is a ValueError."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

File = Path | zipfile.Path

MAX_FILE_BYTES, MAX_NESTING = 2**31, 100
_NOT_BRACKETS_OR_QUOTES = bytes(set(range(256)) - set(b'[]{}"'))


def open_zip(path: Path) -> zipfile.ZipFile:
    """Names that leave the archive are refused, as `zipfile.Path` can loop for ever on them."""
    archive = zipfile.ZipFile(path)
    for name in archive.namelist():
        if name.startswith("/") or ".." in name.split("/") or name.count("/") > MAX_NESTING:
            archive.close()
            raise ValueError(f"the path {name[:80]!r} leaves the archive, or is nested too deeply")
    return archive


def read_bytes(file: File, limit: int = MAX_FILE_BYTES) -> bytes:
    size = (
        file.root.getinfo(file.at).file_size
        if isinstance(file, zipfile.Path)
        else file.stat().st_size
    )
    if size > limit:
        raise ValueError(f"{file.name} has {size:,} bytes, and the limit is {limit:,}")
    return unpack(file.root, file.at) if isinstance(file, zipfile.Path) else file.read_bytes()


def unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpacking stops at the member's stated size. `ZipFile.read` checks it only afterwards."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is not compressed with Deflate. Zip it again")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def read_json(file: File, limit: int = MAX_FILE_BYTES) -> Any:
    return parse_json(read_bytes(file, limit))


def parse_json(text: bytes) -> Any:
    check_nesting(_json_depth(text))
    return json.loads(text)


def _json_depth(text: bytes) -> int:
    """How deeply the brackets nest. It is counted first, as the parser recurses at each level."""
    without_escapes = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = without_escapes.translate(None, _NOT_BRACKETS_OR_QUOTES)
    # Strings without brackets are now empty. Dropping them first leaves little to split.
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    brackets = np.frombuffer(outside_strings, np.uint8)
    opening = (brackets == ord("[")) | (brackets == ord("{"))
    steps = 2 * opening.view(np.int8) - 1
    return int(np.cumsum(steps, dtype=np.int32).max(initial=0))


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"is nested more deeply than the limit, {MAX_NESTING} levels")


def parse_array(npy: bytes) -> NDArray[Any]:
    return np.ascontiguousarray(np.lib.format.read_array(io.BytesIO(npy), allow_pickle=False))
