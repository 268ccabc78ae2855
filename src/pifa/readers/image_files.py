"""Opening image files, which are known by their content."""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import IO, Any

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
    if image.format == "TIFF" and (cause := _misread(image)):
        raise ImageError(f"{name}: {cause}. Export it as PNG")
    return image


def _misread(tiff: Any) -> str | None:
    """What Pillow would give wrong pixels for, and no error."""
    tags, tag = tiff.tag_v2, ExifTags.Base
    if tags.get(tag.NewSubfileType, 0) & 1:
        return "begins with a preview, as a camera's raw file does"
    if 16 not in tags.get(tag.BitsPerSample, ()):
        return None
    if tags.get(tag.PhotometricInterpretation) == 0:
        return "is a 16-bit negative"
    return "has 16-bit colours in planes" if _is_planar(tiff) and tiff.tile[0][0] == "raw" else None


def _is_planar(image: Any) -> bool:
    planes = image.format == "TIFF" and image.tag_v2.get(ExifTags.Base.PlanarConfiguration) == 2
    return bool(planes and len(image.getbands()) > 1)


def _open_heic(file: IO[bytes], name: str) -> ImageFile.ImageFile:
    require_extra("heic", f"{name}: reading HEIC")
    from pillow_heif import HeifImageFile

    return HeifImageFile(file)  # type: ignore[no-untyped-call]


def is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether it is yet to load 16-bit colour, of which Pillow keeps the high bytes."""
    how = str(image.tile[0].args) if image.tile else ""
    return (
        image.mode in ("RGB", "RGBA", "CMYK") and re.search(r";16[BLN]|65535\)$", how) is not None
    )


def low_bytes(file: IO[bytes], name: str) -> Image.Image:
    image, tiles = open_image(file, name), []
    for tile in image.tile:
        mode, *more = tile.args if isinstance(tile.args, tuple) else [tile.args]
        deep = re.fullmatch(r"(RGB[AX]?;16)([BLN])", str(mode))
        if not deep or _is_planar(image):
            raise ImageError(
                f"{name}: fills little of its 16 bits, and only 8 can be read from this kind of "
                "file. Export it as RGB or grey PNG"
            )
        mode = deep[1] + _OTHER_BYTE[deep[2]]
        tiles.append(tile._replace(args=(mode, *more) if more else mode))
    image.tile = tiles
    return image
