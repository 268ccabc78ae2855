"""Opening image files, which are known by their content."""

import re
import sys
from importlib import import_module
from typing import IO

from PIL import ExifTags, Image, ImageFile

from pifa.errors import ImageError
from pifa.extras import require_extra

# Photo formats only: for some of the others that it knows, Pillow runs an outside program.
FORMATS = "Jpeg", "Png", "WebP", "Tiff", "Bmp", "Gif", "Ppm", "Avif", "Jpeg2K"
_HEIC = re.compile(rb"(?s)....ftyp(....)*?(hei[cxms]|hev[cx])")
# What makes Pillow keep the other byte of each 16-bit sample.
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class NotAnImageError(ImageError):
    """The file is in no format of images. It may be a video."""


def open_image(file: IO[bytes], name: str) -> ImageFile.ImageFile:
    """Not by `Image.open`, which warns of a phone's 108 MP photos and refuses those of 200."""
    file.seek(0)
    head = file.read(48)
    file.seek(0)
    if not head:
        raise ImageError(f"{name}: empty, with no bytes")
    if _HEIC.match(head):
        require_extra("heic", f"{name}: reading HEIC")
        from pillow_heif import HeifImageFile

        return HeifImageFile(file)  # type: ignore[no-untyped-call]
    for kind in FORMATS:
        import_module(f"PIL.{kind}ImagePlugin")
        opener, accepts = Image.OPEN[kind.upper().replace("2K", "2000")]
        if accepts and accepts(head) is True:
            image = opener(file, "")
            if kind == "Tiff" and image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
                raise ImageError(f"{name}: begins with a preview, as raw files do. Export it")
            return image
    known = ", ".join(FORMATS).upper()
    raise NotAnImageError(f"{name}: not an image in a known format ({known}, HEIC)")


def low_bytes(file: IO[bytes], name: str) -> Image.Image | None:
    """Of 16-bit colour, Pillow keeps the high bytes. These are the others, if there are any."""
    image, tiles = open_image(file, name), []
    for tile in image.tile:
        mode, *more = tile.args if isinstance(tile.args, tuple) and tile.args else [tile.args]
        if not (deep := re.fullmatch(r"(RGB[AX]?;16)([BLN])", str(mode))):
            return None
        mode = deep[1] + _OTHER_BYTE[deep[2]]
        tiles.append(tile._replace(args=(mode, *more) if more else mode))
    image.tile = tiles
    return image if tiles else None
