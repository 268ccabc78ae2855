"""The public function."""

from collections.abc import Iterable
from functools import cache
from typing import get_args

import numpy as np
from PIL import Image

from pifa.aligner import Aligner
from pifa.blurring.covers import cover
from pifa.blurring.heads import every_find, head_boxes
from pifa.blurring.settings import MARGIN, MIN_FACE, MIN_SCORE, Style, check_margin
from pifa.errors import OptionError
from pifa.face import Face, checked_faces
from pifa.readers.images import ImageSource, read_image


def blur(
    image: ImageSource,
    faces: Face | Iterable[Face] | None = None,
    style: Style = "blur",
    margin: float = MARGIN,
) -> Image.Image:
    """Hide whole heads, on a copy of their photo.

    Args:
        image: The photo, in any form that an `Aligner` takes. An array must be RGB.
        faces: Those to hide. Without them, the photo is searched as by `pifa blur`, which finds
            smaller and more doubtful faces than a default `Aligner` does.
        style: "blur", "mosaic", or a black "fill".
        margin: More on each side of a head, as a share of its size.

    Returns:
        The photo in RGB, upright and without any metadata.

    Raises:
        ImageError: The image cannot be read.
        OptionError: `style` or `margin` has a value that it cannot take, or a face was found in an
            image of another size.
    """
    if style not in get_args(Style):
        raise OptionError(f"style must be one of {', '.join(get_args(Style))}, not {style!r}")
    check_margin(margin)
    picture = read_image(image)
    if faces is None:
        faces = [sighting.face for sighting in every_find(_keen_aligner(), picture)]
    pixels, faces = np.array(picture.rgb, order="C"), checked_faces(faces)
    height, width, _ = pixels.shape
    for face in faces:
        # A face of a reduced or turned copy would have another place hidden, and itself stay.
        if (size := face.image_size) and size != (width, height):
            raise OptionError(
                f"a face was found in {size[0]} x {size[1]} pixels, and this image has "
                f"{width} x {height}. Give the image that it was found in"
            )
    cover(pixels, head_boxes(faces, pixels, margin), style)
    return Image.fromarray(pixels)


@cache
def _keen_aligner() -> Aligner:
    return Aligner(min_face=MIN_FACE, min_score=MIN_SCORE)
