"""The focal length that a photo's EXIF states."""

import math
import struct
from contextlib import suppress

from PIL import ExifTags, Image

from pifa.imaging.picture import FILM_DIAGONAL

_PLAUSIBLE = (
    8,
    5000,
)  # mm on 35 mm film: from a fisheye to the longest zoom. Unknown is written as 0
_INCH = 2
_MM_PER_UNIT = {_INCH: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit


def lens_of(image: Image.Image) -> float | None:
    """In millimetres as on 35 mm film, which stays true when the photo is resized or turned."""
    tag, (shortest, longest) = ExifTags.Base, _PLAUSIBLE
    # A photo is read even if its EXIF lacks these tags, or holds anything at all in them.
    with suppress(LookupError, TypeError, ValueError, ArithmeticError, SyntaxError, struct.error):
        tags = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)
        if not (lens := float(tags.get(tag.FocalLengthIn35mmFilm, 0))):
            # Canon's cameras, among others, give the true focal length and the sensor's pitch.
            pitch = _MM_PER_UNIT[tags.get(tag.FocalPlaneResolutionUnit, _INCH)]
            pitch /= float(tags[tag.FocalPlaneXResolution])
            diagonal = pitch * math.hypot(tags[tag.ExifImageWidth], tags[tag.ExifImageHeight])
            lens = float(tags[tag.FocalLength]) * FILM_DIAGONAL / diagonal
        return lens if shortest <= lens <= longest else None
    return None
