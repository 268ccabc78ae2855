"""From a PIL image to its pixels as a viewer shows them: upright, and over a white page."""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, _imaging

from pifa.arrays import Pixels
from pifa.errors import ImageError
from pifa.readers import signatures
from pifa.readers.images import deep_colour
from pifa.readers.images.arrays import bands, check_size
from pifa.readers.images.orientation import Orientation, exif_turn, turn_of, turned

_OPAQUE = 255
_JPEG_FORMATS = "JPEG", "MPO"  # the second has further pictures, as many phones add
_STRIP = 512  # columns that are turned at once: what is read for them stays in the cache
_WHITE_IS_ZERO = 0  # a value of TIFF's PhotometricInterpretation
_IN_PLANES = 2  # a value of its PlanarConfiguration


def decode_file(image: ImageFile.ImageFile, file: IO[bytes] | None, name: str) -> NDArray[Any]:
    """The current picture of an image that was opened from a file, if that is still at hand."""
    check_size(*image.size, name)
    if image.format == "TIFF" and image.tile and (fault := _tiff_fault(image)):
        raise ImageError(f"{name}: {fault}")
    if file and image.format in _JPEG_FORMATS and image.mode == "RGB":
        return _decode_jpeg(image, name)
    is_deep = file is not None and deep_colour.is_deep(image, file)
    stored_turn = exif_turn(image) if is_deep else None  # a TIFF forgets it on loading
    image.load()  # before the EXIF is read, as a TIFF turns itself upright on loading
    if file and is_deep and deep_colour.is_misread(image):
        return deep_colour.decode(image, file, stored_turn, name)
    return decode_image(image, turn_of(image, file), name)


def _decode_jpeg(image: ImageFile.ImageFile, name: str) -> NDArray[Any]:
    """Into an array's memory. Copying it out of Pillow's would take half as long as decoding."""
    padded = np.zeros((image.height, image.width, 4), np.uint8)
    image.im = shared = _imaging.map_buffer(padded, image.size, "raw", 0, ("RGB", 0, 1))
    image.load()
    turn = exif_turn(image)
    if image.im is not shared:  # Pillow does not promise to use the memory that it is given
        return decode_image(image, turn, name)
    return (padded if turn is None else _upright_copy(padded, turn))[..., :3]


def _upright_copy(padded: Pixels, turn: Image.Transpose) -> Pixels:
    """Each pixel moves as one word."""
    words = turned(padded.view(np.uint32), turn)
    upright = np.empty(words.shape, np.uint32)
    for left in range(0, words.shape[1], _STRIP):
        upright[:, left : left + _STRIP] = words[:, left : left + _STRIP]
    return upright.view(np.uint8)


def needs_its_file(image: ImageFile.ImageFile, file: IO[bytes]) -> bool:
    """Whether what Pillow makes of the file is not enough to show it rightly."""
    return bool(image.info.get("original_orientation")) or (
        bool(image.tile) and deep_colour.is_deep(image, file)
    )


def decode_image(image: Image.Image, turn: Image.Transpose | None, name: str) -> NDArray[Any]:
    """A large image is converted a band at a time, so that no whole copies pile up."""
    check_size(*image.size, name)
    orientation = Orientation(image.size, turn)
    width, height = orientation.upright_size
    all_rows = list(bands(width, height))
    if len(all_rows) == 1:
        return _converted(image, turn)
    for rows in all_rows:
        band = _converted(image.crop(orientation.stored_rows(rows)), turn)
        if not rows.start:
            whole = np.empty((height, *band.shape[1:]), band.dtype)
        whole[rows] = band
    return whole


def _converted(image: Image.Image, turn: Image.Transpose | None) -> NDArray[Any]:
    if turn is not None:
        image = image.transpose(turn)
    # Pillow's conversion clips 16-bit and float values, so those are scaled later, as arrays.
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return np.asarray(image)
    if image.has_transparency_data:
        return _over_white(image)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _over_white(image: Image.Image) -> NDArray[Any]:
    """An eraser often changes only alpha, and leaves the colours of a face that nobody can see."""
    if image.mode != "RGBA":
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    # Most such images are opaque. Packing the channels is quicker than Pillow's conversions.
    if np.frombuffer(image.tobytes("raw", "A"), np.uint8).min() == _OPAQUE:
        colours = np.frombuffer(image.tobytes("raw", "RGB"), np.uint8)
        return colours.reshape(image.height, image.width, 3)
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image)
    return np.asarray(page)


def _tiff_fault(tiff: Any) -> str | None:
    """What Pillow would give wrong pixels for, and no error."""
    tags, tag = tiff.tag_v2, ExifTags.Base
    if not tiff.tell() and tags.get(tag.NewSubfileType, 0) & signatures.REDUCED_COPY:
        return signatures.RAW_FAULT
    if 16 not in tags.get(tag.BitsPerSample, ()):
        return None
    if tags.get(tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        return "is a 16-bit negative. Export it as PNG"
    in_planes = tags.get(tag.PlanarConfiguration) == _IN_PLANES and len(tiff.getbands()) > 1
    if in_planes and tiff.info["compression"] == "raw":
        return "has uncompressed 16-bit colours in planes. Export it as PNG"
    return None
