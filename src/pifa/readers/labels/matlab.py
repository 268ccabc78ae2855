"""The matrices of numbers in a MATLAB 5 file. SciPy's reader crashes on a damaged one."""

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from pifa.arrays import Floats
from pifa.readers.labels.items import MAX_FACE_BYTES
from pifa.storage.contents import File, read_bytes

_HEADER, _VERSION = 128, b"\x00\x01IM"  # version 5, little-endian
_MATRIX, _COMPRESSED = 14, 15
_TYPES = {1: "i1", 2: "u1", 3: "<i2", 4: "<u2", 5: "<i4", 6: "<u4", 7: "<f4", 9: "<f8", 12: "<i8"}
_NUMERIC_CLASSES = range(6, 15)


def read_matrices(file: File) -> dict[str, Floats]:
    """By name. Text, cells and structures are left out."""
    content, room = read_bytes(file, MAX_FACE_BYTES), MAX_FACE_BYTES
    matrices: dict[str, Floats] = {}
    if content[_HEADER - len(_VERSION) : _HEADER] != _VERSION:
        raise ValueError("is not a MATLAB 5 file. Save it with -v7")
    for kind, element in _elements(content[_HEADER:]):
        if kind == _COMPRESSED:
            element = zlib.decompressobj().decompress(element, room)
            if not (room := room - len(element)):
                raise ValueError(f"unpacks to more than the limit, {MAX_FACE_BYTES:,} bytes")
            kind, element = next(_elements(element), (0, b""))
        if kind == _MATRIX and element[8] in _NUMERIC_CLASSES:
            _, (_, shape), (_, name), (kind, values), *_ = _elements(element)
            flat = np.frombuffer(values, _TYPES[kind]).astype(np.float64)
            matrices[name.decode()] = flat.reshape(np.frombuffer(shape, "<i4"), order="F")
    return matrices


def _elements(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Each one's type and bytes."""
    at = 0
    while at + 8 <= len(content):
        kind, size = struct.unpack_from("<II", content, at)
        # One of up to four bytes shares its eight with its type and size.
        kind, size, start = (
            (kind & 0xFFFF, kind >> 16, at + 4) if kind >> 16 else (kind, size, at + 8)
        )
        if not kind or start + size > len(content):
            raise ValueError("is cut short, or damaged")
        yield kind, content[start : start + size]
        at = start + size + (0 if kind == _COMPRESSED else -(start + size - at) % 8)
