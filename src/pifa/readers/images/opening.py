"""Opening an image file with Pillow, by its content."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import IO

from PIL import Image, ImageFile

from pifa.errors import ImageError
from pifa.extras import require_extra
from pifa.imaging.picture import MAX_PIXELS
from pifa.readers import signatures

# Pillow's module for each format, as in `PIL.JpegImagePlugin`.
_PLUGINS = {
    "JPEG": "Jpeg", "PNG": "Png", "WEBP": "WebP", "TIFF": "Tiff", "BMP": "Bmp", "GIF": "Gif",
    "PPM": "Ppm", "AVIF": "Avif", "JPEG2000": "Jpeg2K",
}  # fmt: skip
_LIMIT_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit the lock while it is held.
    os.register_at_fork(
        before=_LIMIT_LOCK.acquire,
        after_in_parent=_LIMIT_LOCK.release,
        after_in_child=_LIMIT_LOCK.release,
    )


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
    with _own_limit() if format == "JPEG" else nullcontext():
        return opener(file, "")  # given a name, Pillow would open the file again


@contextmanager
def _own_limit() -> Iterator[None]:
    """Raise Pillow's limit to ours. From 13.1 on, it checks that as it reads a JPEG's header.

    The limit is the whole process's, so it is never lifted, and is put back at once.
    """
    with _LIMIT_LOCK:
        theirs = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = theirs and max(theirs, MAX_PIXELS)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = theirs
