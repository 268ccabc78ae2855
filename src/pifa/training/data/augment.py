"""Changes to a crop that leave its labels where they are. Most work in place."""

import math

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.compiled import kernel
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample

FULL_TURN = 6.3
"""Radians, a little over 2 pi, for drawing any angle."""

# A patch's side and the place of its centre, as shares of the image's size.
_PATCH_SIDES, _PATCH_CENTRES = (0.1, 0.6), (0.2, 0.8)
_COARSEST = 4  # pixels across a crop
_MAX_CUT = 0.3  # the share of a face that may lie beyond a photo's edge

# How cameras and light vary.
_SHARPENING = -0.7, 0.9  # the weight of an unsharp mask, which blurs when it is negative
_GREY_CHANCE, _SATURATIONS = 0.12, (0.5, 1.4)
_WHITE_BALANCE = 0.07  # the standard deviation of each channel's log gain
_LOG_EXPOSURE = -0.1, 0.22  # its mean and standard deviation. Too dark is commoner than too light
_SHADOW = 0.35  # the standard deviation of the light's change from one edge to the other
_LOG_GAMMA = 0.25  # its standard deviation
_ROOT_OF_HAZE = 0, 0.4  # haze lifts black towards white, and squaring makes much of it rare
_MEAN_NOISE = 2.0  # grey levels
_RED, _GREEN, _BLUE = 0.3, 0.59, 0.11  # each channel's share of the brightness
# Drawing noise for every crop would take longer than all else here, so crops share one supply.
_NOISE = np.random.default_rng(0).standard_normal(1 << 18, np.float32)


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
    angle = rng.uniform(0, FULL_TURN)
    return crop_of(image, np.array([x, y, side * math.cos(angle), side * math.sin(angle)]), size)


def coarsen(crop: Pixels, factor: float) -> None:
    """Make the crop look as if it had been enlarged by `factor` from a small face."""
    reduced = _resized(crop, max(round(len(crop) / factor), _COARSEST))
    crop[:] = _resized(reduced, len(crop))


def _resized(square: Pixels, size: int) -> Pixels:
    middle = (len(square) - 1) / 2
    return crop_of(square, np.array([middle, middle, len(square), 0]), size)


def cut_off(image: Pixels, box: Floats, rng: np.random.Generator) -> Pixels:
    """A copy that looks as if the photo ended within the box, on any one of its four sides.

    A crop repeats a photo's last line of pixels beyond its edge, and so does this copy.
    """
    cut, cuts_rows, share = image.copy(), rng.integers(2), rng.uniform(0, _MAX_CUT)
    left, top, right, bottom = box
    # `lines` is a view of the copy, turned so that the side to cut comes first.
    lines, start, end = (cut, top, bottom) if cuts_rows else (cut.swapaxes(0, 1), left, right)
    if rng.random() < 0.5:
        lines, start, end = lines[::-1], len(lines) - end, len(lines) - start
    edge = int(np.clip(start + share * (end - start), 0, len(lines) - 1))
    lines[:edge] = lines[edge]
    return cut


def relight(crop: Pixels, rng: np.random.Generator) -> None:
    """Give the crop another camera and light: sharpness, colour, a shadow, exposure and noise."""
    sharpening = rng.uniform(*_SHARPENING)
    saturation = 0.0 if rng.random() < _GREY_CHANCE else rng.uniform(*_SATURATIONS)
    gains = np.exp(rng.normal(0, _WHITE_BALANCE, 3) + rng.normal(*_LOG_EXPOSURE))
    shadow = rng.normal(0, _SHADOW, 2)
    curve = 255 * (np.arange(256) / 255) ** math.exp(rng.normal(0, _LOG_GAMMA))
    curve += rng.uniform(*_ROOT_OF_HAZE) ** 2 * (255 - curve)
    noise = _NOISE[rng.integers(len(_NOISE) - crop.size) :]
    noise_level = rng.exponential(_MEAN_NOISE)
    levels = curve.astype(np.uint8)
    _relight(crop, sharpening, saturation, gains, shadow, levels, noise, noise_level)


@kernel
def _relight(
    crop: Pixels,
    sharpening: float,
    saturation: float,
    gains: Floats,
    shadow: Floats,
    curve: Pixels,
    noise: Floats,
    noise_level: float,
) -> None:
    """All of `relight` in one pass. Simple float32 loops along a row let the compiler vectorise."""
    size, single = len(crop), np.float32
    # Each channel becomes a plane with a border of one pixel, which the unsharp mask reads.
    planes, row = np.empty((3, size + 2, size + 2), single), np.empty((3, size), single)
    for c in range(3):
        for y in range(size + 2):
            source, plane = crop[min(max(y - 1, 0), size - 1)], planes[c, y]
            for x in range(size):
                plane[x + 1] = source[x, c]
            plane[0], plane[size + 1] = plane[1], plane[size]

    levels = np.empty(size, np.uint8)
    for y in range(size):
        for c in range(3):
            up, here, down = planes[c, y], planes[c, y + 1], planes[c, y + 2]
            for x in range(size):
                around = up[x + 1] + down[x + 1] + here[x] + here[x + 2]
                row[c, x] = single(1 + sharpening) * here[x + 1] - single(sharpening / 4) * around
        light_at_left = single(1 - shadow[0] / 2 + shadow[1] * (y / size - 0.5))
        light_per_pixel = single(shadow[0] / size)
        grain = noise[y * size :]
        for c in range(3):
            gain = single(gains[c if saturation else 0])  # A grey photo has no colour cast.
            for x in range(size):
                grey = (
                    single(_RED) * row[0, x]
                    + single(_GREEN) * row[1, x]
                    + single(_BLUE) * row[2, x]
                )
                coloured = grey + single(saturation) * (row[c, x] - grey)
                lit = coloured * gain * (light_at_left + light_per_pixel * single(np.int32(x)))
                levels[x] = min(max(int(np.int32(lit + single(noise_level) * grain[x])), 0), 255)
            for x in range(size):
                crop[y, x, c] = curve[levels[x]]


@kernel
def fill_outside(crop: Pixels, window: Floats, height: int, width: int, filling: Pixels) -> None:
    """Where the crop's window leaves an image of this size, show `filling`, of the crop's size."""
    size = len(crop)
    centre_x, centre_y, a, b = window
    for row in range(size):
        for column in range(size):
            u, v = (column + 0.5) / size - 0.5, (row + 0.5) / size - 0.5
            x, y = centre_x + a * u - b * v, centre_y + b * u + a * v
            if not (-0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5):
                for channel in range(3):
                    crop[row, column, channel] = filling[row, column, channel]
