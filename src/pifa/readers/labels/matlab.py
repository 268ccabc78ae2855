"""The matrices of numbers in a MATLAB 5 file.

No library can take this module's place. SciPy's `loadmat` (1.17) ends the process with a
segmentation fault on some damaged files: 8 of 500 that each had one wrong byte near the start.
mat-io is built on a copy of the same compiled code, and mat4py has had no release since 2023.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.readers.labels.items import MAX_FACE_BYTES
from pifa.storage.contents import File, read_bytes

_HEADER, _VERSION = 128, b"\x00\x01IM"  # version 5, little-endian
# The types of elements, and the classes of matrices that hold numbers.
_MATRIX, _COMPRESSED = 14, 15
_DTYPES = {1: "i1", 2: "u1", 3: "<i2", 4: "<u2", 5: "<i4", 6: "<u4", 7: "<f4", 9: "<f8", 12: "<i8"}
_NUMERIC_CLASSES = range(6, 15)
_TAG = 8  # bytes that state an element's type and size. Elements are padded to as many


class _Element(NamedTuple):
    type: int
    content: bytes


def read_matrices(file: File) -> dict[str, Floats]:
    """By name. Text, cells and structures are left out."""
    content, room = read_bytes(file, MAX_FACE_BYTES), MAX_FACE_BYTES
    matrices: dict[str, Floats] = {}
    if content[_HEADER - len(_VERSION) : _HEADER] != _VERSION:
        raise ValueError("is not a MATLAB 5 file. Save it with -v7")
    for element in _elements(content[_HEADER:]):
        if element.type == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(element.content, room)
            if not (room := room - len(unpacked)):
                raise ValueError(f"unpacks to more than the limit, {MAX_FACE_BYTES:,} bytes")
            element = next(_elements(unpacked), element)
        # A matrix is a row of elements. The first holds its flags, which begin with its class.
        if element.type == _MATRIX and element.content[_TAG] in _NUMERIC_CLASSES:
            _flags, shape, name, values, *_ = _elements(element.content)
            flat = np.frombuffer(values.content, _DTYPES[values.type]).astype(np.float64)
            lengths = np.frombuffer(shape.content, "<i4")
            matrices[name.content.decode()] = flat.reshape(lengths, order="F")
    return matrices


def _elements(content: bytes) -> Iterator[_Element]:
    position = 0
    while position + _TAG <= len(content):
        kind, size = struct.unpack_from("<II", content, position)
        start = position + _TAG
        if kind >> 16:  # up to four bytes fit into the tag, whose type and size then take two each
            kind, size, start = kind & 0xFFFF, kind >> 16, position + _TAG // 2
        end = start + size
        if not kind or end > len(content):
            raise ValueError("is cut short, or damaged")
        yield _Element(kind, content[start:end])
        position = end if kind == _COMPRESSED else end + (position - end) % _TAG
