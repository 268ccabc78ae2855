"""Colour of more than 8 bits a channel, of which Pillow keeps only the highest 8.

That is enough, unless the file holds a sensor's 10 to 14 bits in its 16. Then Pillow's picture is
nearly black. In JPEG 2000, Pillow also rounds white up past 255, which makes it black. In both
cases FFmpeg decodes the file again, at its full depth.
"""

import re
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from pifa.errors import ImageError
from pifa.extras import require_extra
from pifa.readers import signatures
from pifa.readers.images.arrays import stays_within
from pifa.readers.images.orientation import turned

_DARK = 64  # the highest byte of 14 bits in 16, when it is rounded
_SAMPLE_SIDE = 128
_ROUNDING = 2  # two decoders may differ by this much, in rounding and in a lossy file
# How the first bytes state more than 8 bits a channel.
_DEEP_HEADERS = {
    "PNG": rb".{12}IHDR.{8}\x10",
    "PPM": rb"P[36](\s+(#[^\n]*\n\s*)*\d+){2}\s+(#[^\n]*\n\s*)*65535\s",
    # The codestream has the last word, as FFmpeg states one bit too many in the `ihdr` box.
    "JPEG2000": (
        rb".*?\xff\x4f\xff\x51.{38}[\x08-\x0f]"
        rb"|(?!.*\xff\x4f\xff\x51).{12,200}?ihdr.{10}[\x08-\x10]"
    ),
}
# FFmpeg's names.
_DECODERS = {"PNG": "png", "PPM": "ppm", "JPEG2000": "jpeg2000", "TIFF": "tiff"}


def is_deep(image: ImageFile.ImageFile, file: IO[bytes]) -> bool:
    """Whether the file has more than 8 bits a channel, and Pillow's image only 8."""
    if image.format not in _DECODERS or image.mode not in ("RGB", "RGBA", "CMYK", "LA"):
        return False
    if tags := getattr(image, "tag_v2", None):
        return 16 in tags.get(ExifTags.Base.BitsPerSample, ())
    return bool(re.match(_DEEP_HEADERS[image.format], signatures.read_head(file), re.DOTALL))


def is_misread(image: ImageFile.ImageFile) -> bool:
    """Whether Pillow's 8 bits of a deep image, which is loaded, cannot be used."""
    if image.format == "JPEG2000":
        return True
    sample = np.asarray(image.resize((_SAMPLE_SIDE,) * 2, Image.Resampling.NEAREST))
    return stays_within(sample[..., :-1] if image.mode.endswith("A") else sample, _DARK)


def decode(
    image: ImageFile.ImageFile, file: IO[bytes], turn: Image.Transpose | None, name: str
) -> NDArray[np.uint16]:
    """The loaded image's values at their full depth, upright. `turn` is that of the file."""
    require_extra("video", f"{name}: reading the full depth of its colour")
    import av

    decoder: Any = av.CodecContext.create(_DECODERS[str(image.format)], "r")
    decoder.thread_count = 1
    file.seek(0)
    try:
        (frame,) = decoder.decode(av.Packet(file.read())) + decoder.decode(None)
        values: NDArray[np.uint16] = frame.to_ndarray(
            format="rgba64le" if image.mode.endswith("A") else "rgb48le"
        )
    except (av.FFmpegError, ValueError):
        pass
    else:
        values = turned(values, turn)
        if not image.tell() and _agrees(values, image, turn):  # FFmpeg gives only the first picture
            return values
    raise ImageError(
        f"{name}: needs more than 8 bits a channel, which cannot be read from this kind of file. "
        "Export it as PNG, or give its pixels as an array"
    )


def _agrees(values: NDArray[np.uint16], image: Image.Image, turn: Image.Transpose | None) -> bool:
    """FFmpeg misreads some rare kinds of TIFF, so its high bytes must be those that Pillow gave."""
    high = np.asarray(image.convert("RGB"))
    high = high if image.format == "TIFF" else turned(high, turn)  # a TIFF is upright already
    if high.shape[:2] != values.shape[:2]:
        return False
    rows = slice(None, None, len(high) // _SAMPLE_SIDE + 1)
    tolerance = 0 if image.format == "TIFF" else _ROUNDING
    difference = (values[rows, :, :3] >> 8).astype(np.uint8) - high[rows]  # it wraps as white does
    return bool(np.abs(difference.view(np.int8).astype(int)).max() <= tolerance)
