"""Images from a path, bytes, a PIL image or an array."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from pifa.errors import ImageError, blaming
from pifa.imaging.picture import Picture
from pifa.readers.image_files import is_deep, low_bytes, open_image, opener_of
from pifa.readers.orientation import TO_UPRIGHT, Layout
from pifa.readers.pixels import bands, check_size, read_array, stays_within

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | NDArray[Any]

_DAMAGED = "the image is truncated, damaged or of an unusual kind"
_DARK = 63  # the high bytes of data that has 14 bits or fewer


def read_image(source: ImageSource, bgr: bool = False) -> Picture:
    """The image as displayed. `bgr` is the channel order of an array, and applies to no other."""
    if isinstance(source, np.ndarray):
        return read_array(np.asarray(source), bgr, "image array")
    if isinstance(source, Image.Image):
        with blaming(name := getattr(source, "filename", "") or "PIL image", ImageError, _DAMAGED):
            if (
                isinstance(source, ImageFile.ImageFile)
                and source.fp
                and is_deep(source)
                and not source.tell()
            ):
                return _read_file(source.fp, name)
            return read_array(_as_displayed(source, name), False, name)
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
        raise ImageError(
            f"an image must be a path, bytes, a PIL image or an array, not {type(source).__name__}"
        )
    with _opened(source) as (file, name):
        return _read_file(file, name)


def _read_file(file: IO[bytes], name: str) -> Picture:
    deep = is_deep(image := open_image(file, name))
    pixels = _as_displayed(image, name)
    if deep and stays_within(pixels, _DARK):
        pixels = pixels.astype(np.uint16) << 8 | _as_displayed(low_bytes(file, name), name)
    return read_array(pixels, False, name)


def read_layout(path: Path) -> Layout:
    """How a file's pixels are stored, without decoding them."""
    with _opened(path) as (file, name):
        image = open_image(file, name)
        # For a PNG, `getexif` would decode the pixels to look behind them.
        tagged = image.format != "PNG" or "exif" in image.info
        return Layout(image.size, _turn(image) if tagged else None)


def is_image(path: Path) -> bool:
    """Whether a file begins as an image does."""
    with suppress(OSError), path.open("rb") as file:
        return opener_of(file) is not None
    return False


@contextmanager
def _opened(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
) -> Iterator[tuple[IO[bytes], str]]:
    """The file, and its name. Whatever then fails is its fault."""
    if not isinstance(source, str | os.PathLike):
        with blaming("image bytes", ImageError, _DAMAGED):
            yield io.BytesIO(source), "image bytes"
        return
    with blaming(name := os.fspath(source), ImageError, _DAMAGED), Path(name).open("rb") as file:
        yield file if file.seekable() else io.BytesIO(file.read()), name


def _turn(image: Image.Image) -> Image.Transpose | None:
    with suppress(SyntaxError, struct.error):  # viewers, too, pass over EXIF that they cannot read
        return TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _as_displayed(image: Image.Image, name: str) -> NDArray[Any]:
    check_size(*image.size, name)
    image.load()  # first, as a TIFF turns itself upright on loading
    # Not `ImageOps.exif_transpose`: it also rewrites the EXIF, which fails on some odd tags.
    layout = Layout(image.size, _turn(image))
    width, height = layout.upright_size
    parts = [*bands(width, height)]
    if len(parts) == 1:
        return _converted(image, layout.turn)
    for rows in parts:
        band = _converted(image.crop(layout.stored_rows(rows)), layout.turn)
        if not rows.start:
            whole = np.empty((height, *band.shape[1:]), band.dtype)
        whole[rows] = band
    return whole


def _converted(image: Image.Image, turn: Image.Transpose | None) -> NDArray[Any]:
    if turn is not None:
        image = image.transpose(turn)
    if image.mode == "P" and "transparency" in image.info:  # Pillow warns of the direct way
        image = image.convert("RGBA")
    # Pillow's conversion clips 16-bit and float values, so those are scaled later, as arrays.
    as_it_is = image.mode in ("RGB", "I", "F") or image.mode.startswith("I;16")
    return np.asarray(image if as_it_is else image.convert("RGB"))


def read_pages(
    file: IO[bytes], name: str
) -> Iterator[tuple[NDArray[Any], int | None, float | None, float]]:
    """A still's pixels, or each page or frame with its number, its time and the share read."""
    with blaming(name, ImageError, _DAMAGED):
        file = file if file.seekable() else io.BytesIO(file.read())
        image: Any = open_image(file, name)
        pages = [0]
        if image.format in ("GIF", "WEBP", "PNG", "AVIF", "TIFF") and image.is_animated:
            pages = list(range(image.n_frames))
            if image.format == "TIFF":
                pages = [i for i in pages if image.seek(i) or not image.tag_v2.get(254, 0) & 5]
        if len(pages) == 1:
            yield _read_file(file, name).rgb, None, None, 1.0
            return
        time = 0.0
        for number, page in enumerate(pages):
            image.seek(page)
            pixels = read_array(_as_displayed(image, name), False, name).rgb
            yield pixels, number, None if image.format == "TIFF" else time, number / len(pages)
            time += (image.info.get("duration") or 100) / 1000
