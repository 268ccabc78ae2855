"""Opening image files, which are known by their content."""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import IO

from PIL import ExifTags, Image, ImageFile

from pifa.errors import ImageError
from pifa.extras import require_extra

# Photo formats only: for some of the others that it knows, Pillow runs an outside program.
FORMATS = {
    "JPEG": "Jpeg", "PNG": "Png", "WEBP": "WebP", "TIFF": "Tiff", "BMP": "Bmp", "GIF": "Gif",
    "PPM": "Ppm", "AVIF": "Avif", "JPEG2000": "Jpeg2K",
}  # fmt: skip
_HEIC = re.compile(rb"(?s)....ftyp(....)*?(hei[cxms]|hev[cx])")
# What makes Pillow keep the other byte of each 16-bit sample.
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def opener_of(file: IO[bytes]) -> Callable[[IO[bytes], str], ImageFile.ImageFile] | None:
    """Not `Image.open`, which warns of a phone's 108 MP photos and refuses those of 200."""
    file.seek(0)
    head = file.read(48).ljust(48)
    file.seek(0)
    if _HEIC.match(head):
        return _open_heic
    for kind, plugin in FORMATS.items():
        import_module(f"PIL.{plugin}ImagePlugin")
        opener, accepts = Image.OPEN[kind]
        if accepts and accepts(head) is True:
            return opener
    return None


def open_image(file: IO[bytes], name: str) -> ImageFile.ImageFile:
    if not (opener := opener_of(file)):
        known = f"not an image in a known format ({', '.join(FORMATS)}, HEIC)"
        raise ImageError(f"{name}: {known if file.read(1) else 'empty, with no bytes'}")
    image = opener(file, name if opener is _open_heic else "")  # Pillow would open a name again
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
        raise ImageError(f"{name}: begins with a preview, as a camera's raw file does. Export it")
    return image


def _open_heic(file: IO[bytes], name: str) -> ImageFile.ImageFile:
    require_extra("heic", f"{name}: reading HEIC")
    from pillow_heif import HeifImageFile

    return HeifImageFile(file)  # type: ignore[no-untyped-call]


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
