"""A folder of drawings in which no file is ever replaced."""

import itertools
from pathlib import Path

from PIL import Image

from pifa.errors import OutputError
from pifa.storage.files import make_folder

_JPEG_SUFFIXES = (".jpg", ".jpeg")


def save_drawing(drawing: Image.Image, wanted: Path) -> Path:
    """Write a JPEG or else a PNG at `wanted`, or at its name with -2, -3, ... if that is taken."""
    make_folder(wanted.parent)
    is_jpeg = wanted.suffix.lower() in _JPEG_SUFFIXES
    suffix = wanted.suffix if is_jpeg else ".png"
    numbered = (f"{wanted.stem}-{number}" for number in itertools.count(2))
    names = itertools.chain([wanted.stem], numbered)
    while True:
        path = wanted.with_name(next(names) + suffix)
        try:
            # Exclusive creation also holds against links, letter case and other processes.
            path.touch(exist_ok=False)
            drawing.save(path, quality=92, subsampling=0, compress_level=1)
        except FileExistsError:
            continue
        except OSError as error:
            raise OutputError(f"{path}: cannot be written: {error.strerror or error}") from error
        return path
