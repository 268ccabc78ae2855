"""The index that pifa writes beside its `.pts` files, which tells whose labels each file holds.

Names alone may mislead: `a_2.pts` stays the second face of `a.jpg` when `a_2.png` is added.
"""

import csv
import io
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

from pifa.errors import blaming
from pifa.readers.folders import INDEX
from pifa.storage.contents import File, read_bytes

_HEADER_START = b"source,width,height,error,"


def indexed_photos(files: Iterable[File]) -> dict[str, str]:
    """By the path of each label file that an index lists, its photo's file name."""
    photos = {}
    for index in (file for file in files if file.name == INDEX):
        with blaming(index):
            if not (content := read_bytes(index)).startswith(_HEADER_START):
                continue  # another program's
            folder: Any = index.parent  # on a disk or in a zip
            for row in csv.DictReader(io.StringIO(content.decode(), newline="")):
                if row.get("file"):
                    photos[str(folder / row["file"])] = PureWindowsPath(row["source"]).name
    return photos
