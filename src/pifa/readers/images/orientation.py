"""EXIF orientations: from a file's pixels as stored to the image as displayed."""

import io
import re
import struct
from contextlib import suppress
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile
from PIL.Image import Transpose

from pifa.arrays import Floats

_TO_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
# Each turn is some flips of the stored pixels, and then perhaps a swap of x and y.
_FLIPS_X = (
    Transpose.FLIP_LEFT_RIGHT,
    Transpose.ROTATE_180,
    Transpose.TRANSVERSE,
    Transpose.ROTATE_90,
)
_FLIPS_Y = (
    Transpose.FLIP_TOP_BOTTOM,
    Transpose.ROTATE_180,
    Transpose.TRANSVERSE,
    Transpose.ROTATE_270,
)
_SWAPS = Transpose.TRANSPOSE, Transpose.ROTATE_270, Transpose.TRANSVERSE, Transpose.ROTATE_90

_HEIC_TURN = re.compile(rb"\0\0\0\x09(irot[\1-\3]|imir)")  # the boxes that rotate and mirror
_PNG_METADATA = re.compile(rb"eXIf|Raw profile type exif|XML:com.adobe.xmp")
_PNG_TAIL_BYTES = 2**17  # EXIF has at most half as many


class Orientation(NamedTuple):
    stored_size: tuple[int, int]
    """The width and the height of the pixels in the file."""
    turn: Transpose | None
    """What brings them upright."""

    @property
    def upright_size(self) -> tuple[int, int]:
        width, height = self.stored_size
        return (height, width) if self.turn in _SWAPS else (width, height)

    def upright(self, points: Floats) -> Floats:
        """(N,2) points on the stored pixels, in the displayed image."""
        return self._swapped(self._flipped(points))

    def stored(self, points: Floats) -> Floats:
        """(N,2) points in the displayed image, on the stored pixels."""
        return self._flipped(self._swapped(points))

    def stored_rows(self, rows: slice) -> tuple[int, int, int, int]:
        """The box of stored pixels, as Pillow crops one, that these displayed rows show."""
        (width, height), first, end = self.stored_size, rows.start, rows.stop
        if self.turn in _SWAPS:
            first, end = (width - end, width - first) if self.turn in _FLIPS_X else (first, end)
            return first, 0, end, height
        first, end = (height - end, height - first) if self.turn in _FLIPS_Y else (first, end)
        return 0, first, width, end

    def box_upright(self, box: Floats) -> Floats:
        if self.turn is None:
            return box
        return np.sort(self.upright(box.reshape(2, 2)), axis=0).ravel()

    def _flipped(self, points: Floats) -> Floats:
        flips = self.turn in _FLIPS_X, self.turn in _FLIPS_Y
        return np.where(flips, np.subtract(self.stored_size, 1) - points, points)

    def _swapped(self, points: Floats) -> Floats:
        return points[:, ::-1] if self.turn in _SWAPS else points


def turned(pixels: NDArray[Any], turn: Transpose | None) -> NDArray[Any]:
    """As Pillow's `transpose`, for an array."""
    pixels = pixels[:: -1 if turn in _FLIPS_Y else 1, :: -1 if turn in _FLIPS_X else 1]
    return pixels.swapaxes(0, 1) if turn in _SWAPS else pixels


def orientation_of(image: ImageFile.ImageFile, file: IO[bytes]) -> Orientation:
    """That of an image that is opened, and not yet loaded."""
    if tags := getattr(image, "tag_v2", None):  # Pillow gives a TIFF's size as it is displayed
        size = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
        return Orientation(size, exif_turn(image))
    if image.format == "PNG" and "exif" not in image.info:
        # EXIF may follow the pixels, and Pillow gets there only by decoding them.
        file.seek(max(file.seek(0, io.SEEK_END) - _PNG_TAIL_BYTES, 0))
        if _PNG_METADATA.search(file.read()):
            image.load()
    return Orientation(image.size, turn_of(image, file))


def turn_of(image: ImageFile.ImageFile, file: IO[bytes] | None) -> Transpose | None:
    """What is left to do to the pixels that Pillow gives."""
    # libheif applies the turn in a HEIC's boxes. pillow-heif moves the EXIF's to this key.
    heic_exif = image.info.get("original_orientation")
    if not (heic_exif and file):
        return exif_turn(image)
    file.seek(0)
    if _HEIC_TURN.search(file.read()):
        return None
    # A converter may have turned the pixels and kept the old EXIF, whose size then shows that.
    camera = image.getexif().get_ifd(ExifTags.IFD.Exif)
    stated = camera.get(ExifTags.Base.ExifImageWidth), camera.get(ExifTags.Base.ExifImageHeight)
    return None if image.size != stated == image.size[::-1] else _TO_UPRIGHT.get(heic_exif)


def exif_turn(image: Image.Image) -> Transpose | None:
    """`ImageOps.exif_transpose` would also rewrite the EXIF, which fails on some odd tags."""
    with suppress(SyntaxError, struct.error):  # viewers, too, pass over EXIF that they cannot read
        exif = Image.Image.getexif(image)  # a PNG's method would decode the pixels first
        return _TO_UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1))
    return None
