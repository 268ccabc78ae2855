"""Square parts of single images."""

import math

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample

# A patch's side and the place of its centre, as shares of the image's size.
_PATCH_SIDES, _PATCH_CENTRES = (0.1, 0.6), (0.2, 0.8)


def crop_of(image: Pixels, window: Floats, size: int) -> Pixels:
    """(size,size,3): what one window shows of an RGB image."""
    picture, windows = Picture.of(image), np.ascontiguousarray(window[None])
    crop: Pixels = sample(picture.pixels, picture.bgr, windows, size)[0]
    return crop


def random_patch(images: list[Pixels], size: int, rng: np.random.Generator) -> Pixels:
    """Some part of one of the images, at any angle."""
    image = images[rng.integers(len(images))]
    height, width = image.shape[:2]
    side = min(height, width) * rng.uniform(*_PATCH_SIDES)
    x, y = rng.uniform(*_PATCH_CENTRES) * width, rng.uniform(*_PATCH_CENTRES) * height
    angle = rng.uniform(0, math.tau)
    return crop_of(image, np.array([x, y, side * math.cos(angle), side * math.sin(angle)]), size)
