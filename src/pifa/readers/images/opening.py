"""Opening an image file with Pillow, by its content."""

from importlib import import_module
from typing import IO

from PIL import Image, ImageFile

from pifa.errors import ImageError
from pifa.extras import require_extra
from pifa.readers import signatures

# Pillow's module for each format, as in `PIL.JpegImagePlugin`.
_PLUGINS = {
    "JPEG": "Jpeg", "PNG": "Png", "WEBP": "WebP", "TIFF": "Tiff", "BMP": "Bmp", "GIF": "Gif",
    "PPM": "Ppm", "AVIF": "Avif", "JPEG2000": "Jpeg2K",
}  # fmt: skip


def open_image(file: IO[bytes], name: str) -> ImageFile.ImageFile:
    """Only the header is read yet.

    This is not `Image.open`, which warns of a phone's 108 MP photos and refuses those of 200.
    """
    head = signatures.read_head(file)
    format = signatures.image_format(head)
    if not format:
        known = f"not an image in a known format ({', '.join(signatures.IMAGE_FORMATS)})"
        raise ImageError(f"{name}: {known if head else 'empty, with no bytes'}")
    if signatures.is_camera_raw(head):
        raise ImageError(f"{name}: {signatures.RAW_FAULT}")
    if format == "HEIC":
        require_extra("heic", f"{name}: reading HEIC")
        from pillow_heif import HeifImageFile

        return HeifImageFile(file)  # type: ignore[no-untyped-call]
    import_module(f"PIL.{_PLUGINS[format]}ImagePlugin")
    opener, _ = Image.OPEN[format]
    return opener(file, "")  # given a name, Pillow would open the file again
