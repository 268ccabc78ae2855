"""Changes to a crop that leave its labels where they are. Most work in place."""

import math

import numpy as np

from pifa.arrays import Flags, Floats, Pixels
from pifa.compiled import kernel
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample

_NOISE = np.random.default_rng(0).standard_normal(1 << 18, np.float32)


def crop_of(image: Pixels, window: Floats, size: int) -> Pixels:
    crop: Pixels = sample(*Picture.of(image), np.ascontiguousarray(window[None]), size)[0]
    return crop


def random_patch(images: list[Pixels], size: int, rng: np.random.Generator) -> Pixels:
    """Some part of one of the images, at any angle."""
    image = images[rng.integers(len(images))]
    height, width = image.shape[:2]
    side = min(height, width) * rng.uniform(0.1, 0.6)
    x, y, turn = rng.uniform(0.2, 0.8) * width, rng.uniform(0.2, 0.8) * height, rng.uniform(0, 6.3)
    return crop_of(image, np.array([x, y, side * math.cos(turn), side * math.sin(turn)]), size)


def coarsen(crop: Pixels, factor: float) -> None:
    """As if enlarged by `factor` from a small face."""
    size, small = len(crop), max(round(len(crop) / factor), 4)
    reduced = crop_of(crop, np.array([(size - 1) / 2, (size - 1) / 2, size, 0]), small)
    crop[:] = crop_of(reduced, np.array([(small - 1) / 2, (small - 1) / 2, small, 0]), size)


def cut_off(image: Pixels, box: Floats, rng: np.random.Generator) -> Pixels:
    """A copy that, to a crop, ends within the box: from there on, its edge repeats."""
    cut, axis, share = image.copy(), rng.integers(2), rng.uniform(0, 0.3)
    lines, (low, high) = cut if axis else cut.swapaxes(0, 1), box[axis::2]
    if rng.random() < 0.5:
        lines, low, high = lines[::-1], len(lines) - high, len(lines) - low
    edge = int(np.clip(low + share * (high - low), 0, len(lines) - 1))
    lines[:edge] = lines[edge]
    return cut


def relight(crop: Pixels, rng: np.random.Generator) -> None:
    """Another camera and light: sharpness, colour, a shadow, exposure and noise."""
    sharpen = rng.uniform(-0.7, 0.9)
    saturation = 0.0 if rng.random() < 0.12 else rng.uniform(0.5, 1.4)
    gains = np.exp(rng.normal(0, 0.07, 3) + rng.normal(-0.1, 0.22))
    shadow = rng.normal(0, 0.35, 2)
    curve = 255 * (np.arange(256) / 255) ** math.exp(rng.normal(0, 0.25))
    curve += rng.uniform(0, 0.4) ** 2 * (255 - curve)
    noise = _NOISE[rng.integers(len(_NOISE) - crop.size) :]
    _relight(
        crop,
        sharpen,
        saturation,
        gains,
        shadow,
        curve.astype(np.uint8),
        noise,
        rng.exponential(2.0),
    )


@kernel
def _relight(
    crop: Pixels,
    sharpen: float,
    saturation: float,
    gains: Floats,
    shadow: Floats,
    curve: Pixels,
    noise: Floats,
    noise_level: float,
) -> None:
    size, single = len(crop), np.float32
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
                row[c, x] = single(1 + sharpen) * here[x + 1] - single(sharpen / 4) * around
        light = single(1 - shadow[0] / 2 + shadow[1] * (y / size - 0.5))
        slope = single(shadow[0] / size)
        grain = noise[y * size :]
        for c in range(3):
            gain = single(gains[c if saturation else 0])
            for x in range(size):
                grey = single(0.3) * row[0, x] + single(0.59) * row[1, x] + single(0.11) * row[2, x]
                lit = (
                    (grey + single(saturation) * (row[c, x] - grey))
                    * gain
                    * (light + slope * single(np.int32(x)))
                )
                levels[x] = min(max(int(np.int32(lit + single(noise_level) * grain[x])), 0), 255)
            for x in range(size):
                crop[y, x, c] = curve[levels[x]]


@kernel
def fill_outside(crop: Pixels, window: Floats, height: int, width: int, filling: Pixels) -> None:
    """Where the crop's window leaves an image of this size, show `filling`, of the crop's size."""
    size = len(crop)
    for row in range(size):
        for column in range(size):
            u, v = (column + 0.5) / size - 0.5, (row + 0.5) / size - 0.5
            x = window[0] + window[2] * u - window[3] * v
            y = window[1] + window[3] * u + window[2] * v
            if not (-0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5):
                for channel in range(3):
                    crop[row, column, channel] = filling[row, column, channel]


@kernel
def _blob_radius(u: float, v: float, cos: float, sin: float, wide: float, high: float) -> float:
    """The fourth power of a radius that is 1 on the edge of a rounded rectangle."""
    along, across = (cos * u + sin * v) / wide, (cos * v - sin * u) / high
    return (along * along) ** 2 + (across * across) ** 2


@kernel
def inside_blob(points: Floats, blob: Floats) -> Flags:
    """A blob is a rounded rectangle: its centre u and v, half width, half height and radians."""
    u, v, wide, high, turn = blob
    cos, sin = math.cos(turn), math.sin(turn)
    return np.array([_blob_radius(x - u, y - v, cos, sin, wide, high) < 1 for x, y in points])


@kernel
def paste(crop: Pixels, patch: Pixels, left: int, top: int, blob: Floats, feather: float) -> None:
    """Blend in the part of a square patch within a blob, given in the patch's own coordinates."""
    u, v, wide, high, turn = blob
    size, cos, sin = len(patch), math.cos(turn), math.sin(turn)
    for row in range(max(-top, 0), min(size, crop.shape[0] - top)):
        for column in range(max(-left, 0), min(size, crop.shape[1] - left)):
            x, y = (column + 0.5) / size - 0.5, (row + 0.5) / size - 0.5
            radius = _blob_radius(x - u, y - v, cos, sin, wide, high)
            if radius < 1:
                share = min((1 - math.sqrt(math.sqrt(radius))) / feather, 1.0)
                for c in range(3):
                    under = (1 - share) * crop[top + row, left + column, c]
                    crop[top + row, left + column, c] = under + share * patch[row, column, c] + 0.5
