"""A rough thumbnail of a frame or a head: enough to notice a cut, or to tell people apart."""

import math

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample

_CELLS = 8  # along each side: so coarse that a small movement hardly changes them
_NOISE_VARIANCE = 9.0  # grey levels squared: with it, two flat squares are alike despite noise


def appearance_at(picture: Picture, x: float, y: float, side: float) -> Floats:
    """The mean colours of a grid over the square round (x, y), as one vector."""
    window = np.array([[x, y, side, 0.0]])
    return sample(picture.pixels, picture.bgr, window, _CELLS).ravel().astype(np.float64)


def frame_appearance(picture: Picture) -> Floats:
    height, width, _ = picture.pixels.shape
    return appearance_at(picture, width / 2, height / 2, (width + height) / 2)


@kernel
def correlation_distance(first: Floats, second: Floats) -> float:
    """0 for the same appearance at any brightness and contrast, and about 1 for unrelated ones."""
    count = len(first)
    sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for i in range(count):
        x, y = first[i], second[i]
        sum_x, sum_y = sum_x + x, sum_y + y
        sum_xx, sum_yy, sum_xy = sum_xx + x * x, sum_yy + y * y, sum_xy + x * y
    floor = _NOISE_VARIANCE * count
    variance_x = sum_xx - sum_x * sum_x / count + floor
    variance_y = sum_yy - sum_y * sum_y / count + floor
    covariance = sum_xy - sum_x * sum_y / count + floor
    return 1 - covariance / math.sqrt(variance_x * variance_y)
