"""dlib's imglab XML. Its points are whole pixels of the file as stored, whatever its EXIF says."""

import re
import shutil
from pathlib import Path
from typing import IO

import numpy as np

from pifa.arrays import Floats
from pifa.errors import UnwritableError
from pifa.writers.fields import Openings
from pifa.writers.format import Document, Encoded, Origin, Result

_START = b"""<?xml version='1.0' encoding='UTF-8'?>
<dataset>
<name>Model-labelled by pifa</name>
<images>
"""
_END = b"</images>\n</dataset>\n"
# XML cannot hold these, or only as entities such as &amp;, which dlib does not decode.
_UNWRITABLE = re.compile("""[&<>\x00-\x1f\ud800-\udfff\ufffe\uffff]|'.*"|".*'""")


class DlibXml(Document):
    name = "dlib"
    takes_video = False

    def encode(self, result: Result, origin: Origin) -> Encoded:
        from pifa.readers.images import read_orientation

        if not result.size:
            return Encoded(b"")
        name = self.photo_path(origin)
        if found := _UNWRITABLE.search(name):
            raise UnwritableError(
                f"{result.source}: dlib cannot open a photo with {found[0]!r} in its path. "
                "Rename it, or write COCO"
            )
        layout = read_orientation(Path(origin.file))
        quoted = f"'{name}'" if '"' in name else f'"{name}"'
        boxes = [_box(layout.stored(f.contour_points), Openings.of(f)) for f in result.faces]
        return Encoded(f"  <image file={quoted}>\n{''.join(boxes)}  </image>\n".encode())

    def assemble(self, results: IO[bytes], document: IO[bytes]) -> None:
        document.write(_START)
        shutil.copyfileobj(results, document)
        document.write(_END)


def _box(points: Floats, openings: Openings) -> str:
    pixels = np.rint(points).astype(int)
    (left, top), (width, height) = pixels.min(axis=0), np.ptp(pixels, axis=0) + 1
    attributes = {"top": top, "left": left, "width": width, "height": height, **openings._asdict()}
    known = " ".join(f"{key}='{value}'" for key, value in attributes.items() if value is not None)
    digits = len(str(len(points) - 1))  # dlib orders the parts by their names as text
    parts = "".join(
        f"      <part name='{number:0{digits}}' x='{x}' y='{y}'/>\n"
        for number, (x, y) in enumerate(pixels.tolist())
    )
    return f"    <box {known}>\n{parts}    </box>\n"
