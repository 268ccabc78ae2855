"""Draws triangles into an image and its depths."""

import math

import numpy as np

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.compiled import kernel, long_kernel

_ALPHA, _CLEAR_UP_TO = 3, 127  # nothing is blended, so a surface is either there or not
_NO_TEXTURE = np.zeros((1, 1, 4), np.uint8)


def nearest_surface(
    seen: Floats, triangles: Integers, marked: Flags, size: tuple[int, int]
) -> tuple[Flags, Floats]:
    """For each pixel, whether the nearest triangle is one of the (F,) `marked`, and its depth.

    `seen` (V,3) are the vertices in pixels. The depth is infinite where there is no triangle.
    """
    width, height = size
    image, depths = np.zeros((height, width, 3), np.uint8), np.full((height, width), np.inf)
    paint = marked.repeat(9).reshape(-1, 3, 3).astype(np.float32)
    rasterize(seen, np.ones(len(seen)), triangles, paint, _NO_TEXTURE, image, depths)
    return image[..., 0] > 0, depths


@long_kernel
def rasterize(
    seen: Floats,
    light: Floats,
    triangles: Integers,
    paint: Floats,
    texture: Pixels,
    image: Pixels,
    depths: Floats,
) -> None:
    """Draw a `Part`, whose vertices are `seen` at (V,3) pixels and `light` (V,) times as bright."""
    last_x, last_y, colour = image.shape[1] - 1.0, len(image) - 1.0, np.empty(4)
    for face in range(len(triangles)):
        a, b, c = triangles[face, 0], triangles[face, 1], triangles[face, 2]
        xa = seen[a, 0]
        xb = seen[b, 0]
        xc = seen[c, 0]
        ya = seen[a, 1]
        yb = seen[b, 1]
        yc = seen[c, 1]
        left, right = max(np.ceil(min(xa, xb, xc)), 0.0), min(np.floor(max(xa, xb, xc)), last_x)
        top, bottom = max(np.ceil(min(ya, yb, yc)), 0.0), min(np.floor(max(ya, yb, yc)), last_y)
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        if not (left <= right and top <= bottom and 0 < abs(area) < math.inf):  # NaN fails too
            continue
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                # These are the pixel's barycentric weights. Inside, none is negative.
                wb = ((x - xa) * (yc - ya) - (xc - xa) * (y - ya)) / area
                wc = ((xb - xa) * (y - ya) - (x - xa) * (yb - ya)) / area
                wa = 1 - wb - wc
                depth = wa * seen[a, 2] + wb * seen[b, 2] + wc * seen[c, 2]
                if min(wa, wb, wc) < -1e-9 or not depth < depths[y, x]:
                    continue
                for i in range(paint.shape[2]):
                    colour[i] = (
                        wa * paint[face, 0, i] + wb * paint[face, 1, i] + wc * paint[face, 2, i]
                    )
                colour[_ALPHA] = 255
                if paint.shape[2] == 2:  # The paint is a place in the texture, and not a colour.
                    _sample_texture(texture, colour[0], colour[1], colour)
                if colour[_ALPHA] > _CLEAR_UP_TO:
                    depths[y, x], lit = depth, wa * light[a] + wb * light[b] + wc * light[c]
                    for i in range(3):
                        image[y, x, i] = min(lit * colour[i] + 0.5, 255)


@kernel
def _sample_texture(texture: Pixels, u: float, v: float, colour: Floats) -> None:
    """Write the RGBA at (u, v) into `colour`. The texture repeats, and is sampled bilinearly."""
    height, width = texture.shape[:2]
    x, y = (u - np.floor(u)) * width - 0.5, (v - np.floor(v)) * height - 0.5
    x, y = min(x, width - 1) if x > 0 else 0.0, min(y, height - 1) if y > 0 else 0.0
    left, top = int(x), int(y)
    right = min(left + 1, width - 1)
    bottom = min(top + 1, height - 1)
    across = x - left
    down = y - top
    for i in range(4):
        upper = (1 - across) * texture[top, left, i] + across * texture[top, right, i]
        lower = (1 - across) * texture[bottom, left, i] + across * texture[bottom, right, i]
        colour[i] = (1 - down) * upper + down * lower
