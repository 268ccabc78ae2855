"""Images from a path, bytes, a file object, a PIL image, an array or a tensor.

A file flows through these modules in order. A PIL image enters at the third, and an array at the
last.

- `opening` opens it with Pillow, by its content.
- `sequences` finds its pages, or the frames of its animation.
- `decoding` gives its pixels as a viewer shows them, with `orientation` and `deep_colour`.
- `lens` reads the focal length from its EXIF.
- `arrays` brings pixels of any type and layout to the bytes that kernels take.
"""

import inspect
import io
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from pifa.errors import ImageError, blaming
from pifa.imaging.picture import Picture
from pifa.readers import signatures
from pifa.readers.frames import MediaFrame
from pifa.readers.images.arrays import read_array, tensor_values
from pifa.readers.images.decoding import decode_file, decode_image, needs_its_file
from pifa.readers.images.lens import lens_of
from pifa.readers.images.opening import open_image
from pifa.readers.images.orientation import Orientation, exif_turn, orientation_of
from pifa.readers.images.sequences import frame_seconds, sequence_of

log = logging.getLogger(__name__)


class SupportsArray(Protocol):
    """A NumPy array, or a tensor of PyTorch, JAX or TensorFlow."""

    def __array__(self) -> Any: ...


_File = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
ImageSource = _File | Image.Image | SupportsArray

_DAMAGED = "the image is truncated, damaged or of an unusual kind"


class StoredPicture(NamedTuple):
    """A file's picture, with what it was decoded from."""

    frame: MediaFrame
    image: ImageFile.ImageFile
    """Loaded, and valid until the next picture is read."""
    values: NDArray[Any]
    """Upright, and before they were scaled to bytes."""


def read_image(source: ImageSource, bgr: bool = False) -> Picture:
    """The image as displayed. `bgr` gives the channel order of arrays and tensors only."""
    if isinstance(source, np.ndarray):
        return read_array(np.asarray(source), bgr, "image array")
    if isinstance(source, Image.Image):
        return _read_pil_image(source)._replace(lens=lens_of(source))
    if hasattr(source, "__array__"):
        with blaming("image tensor", ImageError):
            return read_array(tensor_values(source), bgr, "image tensor")
    with _opened(source) as (file, name):
        image = open_image(file, name)
        sequence = sequence_of(image, file)
        picture = read_array(decode_file(image, file, name), False, name)
        picture = picture._replace(lens=lens_of(image))
    if (count := len(sequence.indices)) > 1:
        advice = "pifa.read_video gives them all" if sequence.is_timed else "pifa align does all"
        kind = "frames" if sequence.is_timed else "pages"
        log.warning(f"{name}: only the first of its {count} {kind} is read. {advice}.")
    return picture


def read_pictures(file: IO[bytes], name: str) -> Iterator[MediaFrame]:
    """A still, or each page or frame, of an open image file."""
    return (stored.frame for stored in stored_pictures(file, name))


def stored_pictures(file: IO[bytes], name: str) -> Iterator[StoredPicture]:
    """As `read_pictures`, for those who need more of a picture than how it is displayed."""
    with blaming(name, ImageError, _DAMAGED):
        file = _seekable(file)
        image = open_image(file, name)
        sequence = sequence_of(image, file)
        if len(sequence.indices) == 1 and not sequence.breaks_off:
            picture = read_array(values := decode_file(image, file, name), False, name)
            pixels = picture.pixels[..., :3]  # `read_image` finds any padding again, with no copy
            still = MediaFrame(pixels, number=None, time=None, share=1.0, lens=lens_of(image))
            yield StoredPicture(still, image, values)
            return
    time, kind = 0.0, "frame" if sequence.is_timed else "page"
    for number, index in enumerate(sequence.indices):
        with blaming(name, ImageError, f"breaks off at {kind} {number}"):
            if sequence.breaks_off and index == sequence.indices[-1]:
                raise ValueError("it is cut short, or damaged")
            image.seek(index)
            pixels = read_array(values := decode_file(image, file, name), False, name).rgb
        share = (number + 1) / len(sequence.indices)
        frame = MediaFrame(pixels, number, round(time, 6) if sequence.is_timed else None, share)
        yield StoredPicture(frame, image, values)
        time += frame_seconds(image)


def read_orientation(source: Path | bytes) -> Orientation:
    """How a file's pixels are stored, without decoding them."""
    with _opened(source) as (file, name):
        return orientation_of(open_image(file, name), file)


def read_lens(source: _File) -> tuple[float | None, tuple[int, int]]:
    """A file's `Picture.lens` and its size as displayed, without decoding its pixels."""
    with _opened(source) as (file, name):
        image = open_image(file, name)
        size = orientation_of(image, file).upright_size
        return lens_of(image), size


def _read_pil_image(image: Image.Image) -> Picture:
    """Pillow copies EXIF to all that is made from an image, also by `rotate`. So its orientation
    can be trusted only in the object that `Image.open` gave.
    """
    name = getattr(image, "filename", "") or "PIL image"
    with blaming(name, ImageError, _DAMAGED):
        if not isinstance(image, ImageFile.ImageFile):
            if exif_turn(image) is not None:
                _warn_of_unused_orientation()
            return read_array(decode_image(image, None, name), False, name)
        if image.fp and not image.tell() and needs_its_file(image, image.fp):
            image.fp.seek(0)
            file = io.BytesIO(image.fp.read())
            return read_array(decode_file(open_image(file, name), file, name), False, name)
        return read_array(decode_file(image, None, name), False, name)


@cache  # once is enough
def _warn_of_unused_orientation() -> None:
    log.warning(
        "A PIL image that was made from another is taken as it is, though its EXIF asks for a "
        "turn. Unless you have turned it, call ImageOps.exif_transpose on it first."
    )


@contextmanager
def _opened(source: Any) -> Iterator[tuple[IO[bytes], str]]:
    """The file, and its name. Whatever then fails is reported as this file's fault."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        with blaming(name, ImageError, _DAMAGED), Path(name).open("rb") as file:
            yield _seekable(file), name
    elif isinstance(source, bytes | bytearray | memoryview):
        with blaming("image bytes", ImageError, _DAMAGED):
            yield io.BytesIO(source), "image bytes"
    elif hasattr(source, "read"):
        stated = getattr(source, "name", None)
        name = stated if isinstance(stated, str) else "image file"
        with blaming(name, ImageError):
            content = _content_of(source)
        with blaming(name, ImageError, _DAMAGED):
            yield io.BytesIO(content), name
    else:
        kinds = "a path, bytes, a binary file, a PIL image, an array or a tensor"
        raise ImageError(f"an image must be {kinds}, not {type(source).__name__}")


def _seekable(file: IO[bytes]) -> IO[bytes]:
    return file if file.seekable() else io.BytesIO(file.read())


def _content_of(file: Any) -> bytes:
    """A caller's file is read from where it stands if an image begins there, else from its start.

    It is left where it stood, so that it can be given again.
    """
    nothing = file.read(0)
    if inspect.iscoroutine(nothing):
        nothing.close()
        raise ValueError("is asynchronous. Give the bytes of `await file.read()`")
    if isinstance(nothing, str):
        raise ValueError('is open as text. Open it with the mode "rb"')
    if not (hasattr(file, "seekable") and file.seekable()):
        return bytes(file.read())
    position = file.tell()
    content = bytes(file.read())
    if position and not signatures.image_format(content):
        file.seek(0)
        content = bytes(file.read())
    file.seek(position)
    return content
