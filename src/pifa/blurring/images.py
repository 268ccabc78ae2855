"""A copy of a still, of a document's pages or of an animation, in the file's own format.

The copy is built from bare pixels. So nothing comes along but what `_options` names: no EXIF or
XMP, thumbnail, depth or gain map, text or appended clip.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, JpegImagePlugin

from pifa.arrays import Pixels
from pifa.blurring.covers import cover
from pifa.blurring.heads import Heads
from pifa.blurring.settings import Style
from pifa.errors import ImageError, UnwritableError, blaming
from pifa.readers import signatures
from pifa.readers.images import StoredPicture, stored_pictures
from pifa.readers.images.orientation import turn_of, turned
from pifa.readers.images.sequences import frame_seconds
from pifa.storage.files import writing

_BLACK = {"LA": (0, 255), "RGBA": (0, 0, 0, 255), "CMYK": (0, 0, 0, 255)}  # in other modes, 0
_KEPT: tuple[str, ...] = "dpi", "loop", "nclx_profile"  # the last is the colour space of a HEIC
_OPAQUE = 255
_QUALITY = 92  # of a lossy format other than JPEG, whose own is kept
_CLEAR_EACH_FRAME = 2  # GIF's disposal method, which transparent frames need
# Where an ICC profile's header names its colour space, and those of Pillow's modes other than RGB.
_PROFILE_SPACE = slice(16, 20)
_SPACES = {"L": b"GRAY", "LA": b"GRAY", "I;16": b"GRAY", "CMYK": b"CMYK"}


class _Page(NamedTuple):
    """A still, a page or a frame."""

    values: NDArray[Any]
    """Upright."""
    mode: str | None
    """Pillow's. None leaves it to the values' type."""
    options: dict[str, Any]
    milliseconds: float


def blur_image_file(
    file: IO[bytes], name: str, target: Path, heads: Heads, style: Style
) -> Iterator[float]:
    """Write the copy, and tell the share that is done after each picture."""
    pages, is_timed = [], False
    for stored in stored_pictures(file, name):
        with blaming(name, ImageError):
            pages.append(page := _page(stored, file))
        heads.add(stored.frame.pixels, stored.frame.time, _without_translucency(page))
        is_timed = stored.frame.time is not None
        yield stored.frame.share
    for page, boxes in zip(pages, heads.boxes(), strict=True):
        cover(page.values, boxes, style, _BLACK.get(page.mode or "", 0))
    format = str(signatures.image_format(signatures.read_head(file)))
    with blaming(name, ImageError, "its copy cannot be made"), writing("its copy", UnwritableError):
        _save(pages, is_timed, format, target)


def _page(stored: StoredPicture, file: IO[bytes]) -> _Page:
    image, mode = stored.image, None
    if stored.values.ndim == 2:  # grey of more than 8 bits
        values = stored.values.astype(stored.values.dtype.newbyteorder("="))
    elif stored.values.dtype != np.uint8:  # colour of more, which Pillow can only write as 8
        values, mode = stored.frame.pixels.copy(), "RGB"
    else:
        mode = _plain_mode(image)
        values = turned(np.asarray(image.convert(mode)), turn_of(image, file)).copy()
        if mode.endswith("A"):
            # An eraser may leave a face's colours under the transparency, where no search sees it.
            values[values[..., -1] == 0] = 0
    return _Page(values, mode, _options(image, mode, file), 1000 * frame_seconds(image))


def _without_translucency(page: _Page) -> Pixels | None:
    """Its colours alone, if alpha makes any of them faint."""
    alpha = page.values[..., -1]
    if page.mode in ("LA", "RGBA") and ((alpha > 0) & (alpha < _OPAQUE)).any():
        return page.values[..., :-1]
    return None


def _plain_mode(image: Image.Image) -> str:
    """One whose values can be averaged, as a palette's cannot."""
    if image.mode == "CMYK":
        return image.mode
    colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return colours + "A" * image.has_transparency_data


def _options(image: ImageFile.ImageFile, mode: str | None, file: IO[bytes]) -> dict[str, Any]:
    """For saving: all that is kept of a picture besides its pixels."""
    options = {key: image.info[key] for key in _KEPT if key in image.info}
    profile = image.info.get("icc_profile") or b""
    if profile[_PROFILE_SPACE] == _SPACES.get(mode or "L", b"RGB "):
        options["icc_profile"] = profile
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        # With its own tables, a JPEG keeps its size, and hardly changes outside the boxes.
        options |= {
            "qtables": image.quantization,
            "subsampling": JpegImagePlugin.get_sampling(image),
        }
    elif image.format == "TIFF":
        options["compression"] = "tiff_adobe_deflate"
    elif image.format == "GIF" and mode == "RGBA":
        options["disposal"] = _CLEAR_EACH_FRAME
    else:
        options["quality"] = _QUALITY
    if image.format == "WEBP":
        options["lossless"] = b"VP8L" in signatures.read_head(file)
    return options


def _save(pages: list[_Page], is_timed: bool, format: str, target: Path) -> None:
    first, *others = images = [_image(page) for page in pages]
    if format == "HEIC":
        import pillow_heif

        pillow_heif.from_pillow(first).save(target, **pages[0].options)
    elif is_timed:
        durations = [round(page.milliseconds) for page in pages]
        options = pages[0].options | {"duration": durations}
        first.save(target, format, save_all=True, append_images=others, **options)
    elif others:
        for image, page in zip(images, pages, strict=True):
            image.encoderinfo = page.options
        first.save(target, format, save_all=True, append_images=others, **pages[0].options)
    else:
        first.save(target, format, **pages[0].options)


def _image(page: _Page) -> Image.Image:
    if page.mode == "CMYK":  # an array of four channels would be taken for RGBA
        return Image.frombytes(page.mode, page.values.shape[1::-1], page.values.tobytes())
    return Image.fromarray(page.values)
