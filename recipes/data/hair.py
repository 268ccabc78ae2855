"""Hair or a hat for a rendered head: a shell round the skull, whose texture says where it is.

Lengths are millimetres in the shape model's frame. The sizes and ranges were set by eye.
"""

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.geometry.mesh import Part
from pifa.geometry.scheme import built_in_indices
from pifa.training.data.patches import random_patch
from recipes.data.meshes import Piece, grid_triangles

# The shell is a grid of vertices, whose columns go round the head from its back.
_ROWS, _COLUMNS = 16, 33
_TRIANGLES = grid_triangles(_ROWS, _COLUMNS).astype(np.int32)
_AROUND, _DOWN = np.reshape(
    np.meshgrid(np.linspace(0.001, 0.999, _COLUMNS), np.linspace(0.001, 0.999, _ROWS)), (2, -1)
)
_PAINT = np.column_stack([_AROUND, _DOWN])[_TRIANGLES].astype(np.float32)
_CENTRE = np.array([0, -45, 80])
_HALF_WIDTH, _HALF_HEIGHT, _HALF_DEPTH = 83, 108, 107  # just outside the skull
_DOME_SHARE, _CURTAIN_LENGTH = 0.45, 230  # the share of the rows on the skull; what hangs below
_RIGHT_EAR, _LEFT_EAR = built_in_indices("right_jaw_1 left_jaw_1")
_USUAL_FACE_WIDTH = 149
_MEAN_VOLUME, _VOLUME_ROUGHNESS = 8, 0.25

_TEXTURE_HEIGHT, _TEXTURE_WIDTH = 160, 320
_COLOUR_CHANCES = {
    (22, 19, 18): 0.24,  # black
    (35, 28, 24): 0.22,
    (62, 44, 32): 0.2,  # brown
    (105, 75, 48): 0.12,
    (185, 150, 100): 0.11,  # blond
    (170, 165, 160): 0.07,  # grey
    (130, 62, 30): 0.04,  # red
}
_CURLY_CHANCE, _LONG_CHANCE, _HAT_CHANCE = 0.25, 0.45, 0.12
# At each of these degrees from the nose, short hair ends at this height.
_BEARINGS = 0, 35, 55, 74, 84, 92, 112, 135, 180
_SHORT_ENDS = np.array([-105, -100, -80, -45, -22, -48, -45, 10, 35])
_FOREHEAD = slice(3)  # of those bearings
_HAIRLINE_SHIFTS = [-35, 0, 0, 0, 20, 42]  # from balding to a fringe
_LONG_AFTER = [2, 3, 3, 4, 5, 7]  # the bearing behind which long hair hangs
_LONG_ENDS, _HAT_BRIMS = (10, 200), (-90, -62)


def hair(texture: Pixels, shape: Floats, rng: np.random.Generator) -> Piece:
    """A shell of random volume, as wide as suits a face of (68,3) points."""
    heights, widths = _profile(_DOWN)
    bearings = 2 * np.pi * (_AROUND - 0.5)
    x, z = _HALF_WIDTH * widths * np.sin(bearings), -_HALF_DEPTH * widths * np.cos(bearings)
    shell = np.column_stack([x, heights - _CENTRE[1], z])
    hangs = shell[:, 1:2] > 0
    normals = shell * np.where(hangs, (1, 0, 1), 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    volume = rng.exponential(_MEAN_VOLUME) * (1 + _VOLUME_ROUGHNESS * rng.standard_normal(len(x)))
    volume *= 1 + np.minimum(normals[:, 2], 0)  # Hair lies flat on the forehead.
    shell[:, 0] *= (shape[_LEFT_EAR, 0] - shape[_RIGHT_EAR, 0]) / _USUAL_FACE_WIDTH
    vertices = _CENTRE + shell + volume[:, None] * normals
    return Piece(vertices, normals, Part(_TRIANGLES, _PAINT, texture))


def _profile(down: Floats) -> tuple[Floats, Floats]:
    """The shell's height and relative width from its top, 0, to its bottom, 1.

    It is a dome, and then a curtain that narrows to the neck.
    """
    dome = np.minimum(down / _DOME_SHARE, 1) * np.pi / 2
    hanging = np.maximum(down - _DOME_SHARE, 0) / (1 - _DOME_SHARE)
    heights = _CENTRE[1] - _HALF_HEIGHT * np.cos(dome) + _CURTAIN_LENGTH * hanging
    return heights, np.sin(dome) ** 0.85 * (1 - 0.45 * hanging + 0.35 * hanging**2)


def hair_texture(photos: list[Pixels], rng: np.random.Generator) -> Pixels:
    """RGBA for the shell. Where it is clear, there is no hair."""
    # Noise that changes seldom down the texture looks like strands, and else like curls.
    noise_rows = 90 if rng.random() < _CURLY_CHANCE else rng.integers(5, 20)
    rgb, ends = _strands(noise_rows, rng), _haircut(rng)
    raggedness = rng.uniform(2, 9)
    if rng.random() < _HAT_CHANCE:
        rgb, raggedness = random_patch(photos, _TEXTURE_WIDTH, rng)[:_TEXTURE_HEIGHT], 0
        ends = np.maximum(ends, rng.uniform(*_HAT_BRIMS))

    bearings = np.abs(np.linspace(-180, 180, _TEXTURE_WIDTH) + rng.normal(0, 6))
    wisps = _noise(noise_rows, 120, rng) + _noise(4, 14, rng)
    heights, _ = _profile(np.linspace(0, 1, _TEXTURE_HEIGHT))
    has_hair = heights[:, None] < np.interp(bearings, _BEARINGS, ends) + raggedness * wisps
    return np.dstack([np.clip(rgb, 0, 255), 255 * has_hair]).astype(np.uint8)


def _strands(noise_rows: int, rng: np.random.Generator) -> Floats:
    """RGB: single hairs, locks and highlights in one colour, swaying from side to side."""
    hairs, locks = _noise(noise_rows, 240, rng), _noise(noise_rows // 2, 60, rng)
    log_brightness = 0.22 * hairs + 0.2 * locks + 0.25 * _noise(7, 9, rng)
    sway = rng.uniform(0, 12) * _noise(5, 7, rng)
    columns = (np.arange(_TEXTURE_WIDTH) + sway).astype(int) % _TEXTURE_WIDTH
    colour = rng.choice(list(_COLOUR_CHANCES), p=list(_COLOUR_CHANCES.values()))
    colour = colour * np.exp(rng.normal(0, 0.04, 3) + rng.normal(0, 0.2))
    contrast = rng.uniform(0.5, 1.3)
    return colour * np.exp(contrast * np.take_along_axis(log_brightness, columns, 1))[..., None]


def _haircut(rng: np.random.Generator) -> Floats:
    """The height at which the hair ends, at each of the `_BEARINGS`."""
    ends = _SHORT_ENDS + rng.normal(0, 7, len(_SHORT_ENDS))
    ends[_FOREHEAD] += rng.choice(_HAIRLINE_SHIFTS)
    if rng.random() < _LONG_CHANCE:
        length, after = rng.uniform(*_LONG_ENDS), rng.choice(_LONG_AFTER)
        ends[after + 1 if rng.random() < 0.9 else after :] = length  # Some hangs further forward.
    return ends


def _noise(rows: int, columns: int, rng: np.random.Generator) -> Floats:
    """Smooth noise of the texture's size, which changes so many times down it and across it."""
    small = Image.fromarray(rng.standard_normal((rows, columns), np.float32))
    return np.asarray(small.resize((_TEXTURE_WIDTH, _TEXTURE_HEIGHT), Image.Resampling.BICUBIC))
