"""What a rendered head wears: hair or a hat, and glasses."""

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.geometry.mesh import Part
from pifa.training.data.augment import random_patch
from recipes.data.whole_head import grid_triangles

ROWS, COLUMNS, HEIGHT, WIDTH = 16, 33, 160, 320
CENTRE, RADII = np.array([0, -45, 80]), np.array([83, 108, 107])  # mm, just outside the skull
COLOURS = [
    (22, 19, 18),
    (35, 28, 24),
    (62, 44, 32),
    (105, 75, 48),
    (185, 150, 100),
    (170, 165, 160),
    (130, 62, 30),
]
HOW_COMMON = 0.24, 0.22, 0.2, 0.12, 0.11, 0.07, 0.04
BEARINGS = 0, 35, 55, 74, 84, 92, 112, 135, 180  # degrees from the nose
SHORT = np.array([-105, -100, -80, -45, -22, -48, -45, 10, 35])  # where the hair ends at each, mm
_TRIANGLES = grid_triangles(ROWS, COLUMNS).astype(np.int32)
_UV = np.stack(
    np.meshgrid(np.linspace(0.001, 0.999, COLUMNS), np.linspace(0.001, 0.999, ROWS)), 2
).reshape(-1, 2)
_PAINT = _UV[_TRIANGLES].astype(np.float32)


def _levels(down: Floats) -> tuple[Floats, Floats]:
    """The shell's height and relative width: a dome, and then a curtain."""
    dome, hanging = np.minimum(down / 0.45, 1) * np.pi / 2, np.maximum(down - 0.45, 0) / 0.55
    return CENTRE[1] - RADII[1] * np.cos(dome) + 230 * hanging, np.sin(dome) ** 0.85 * (
        1 - 0.45 * hanging + 0.35 * hanging**2
    )


def _noise(rows: int, columns: int, rng: np.random.Generator) -> Floats:
    small = Image.fromarray(rng.standard_normal((rows, columns), np.float32))
    return np.asarray(small.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))


def hair_texture(photos: list[Pixels], rng: np.random.Generator) -> Pixels:
    """RGBA, round the head from the back. Where it is clear, there is no hair."""
    rows = 90 if rng.random() < 0.25 else rng.integers(5, 20)  # curls, or strands
    strands = (
        0.22 * _noise(rows, 240, rng) + 0.2 * _noise(rows // 2, 60, rng) + 0.25 * _noise(7, 9, rng)
    )
    sway = (np.arange(WIDTH) + rng.uniform(0, 12) * _noise(5, 7, rng)).astype(int) % WIDTH
    colour = COLOURS[rng.choice(len(COLOURS), p=HOW_COMMON)] * np.exp(
        rng.normal(0, 0.04, 3) + rng.normal(0, 0.2)
    )
    rgb = colour * np.exp(rng.uniform(0.5, 1.3) * np.take_along_axis(strands, sway, 1))[..., None]
    ends = SHORT + rng.normal(0, 7, len(SHORT))
    ends[:3] += rng.choice([-35, 0, 0, 0, 20, 42])  # balding, or a fringe
    if rng.random() < 0.45:
        ends[rng.choice([2, 3, 3, 4, 5, 7]) + (rng.random() < 0.9) :] = rng.uniform(10, 200)
    ragged = rng.uniform(2, 9)
    if rng.random() < 0.12:  # a hat or a scarf
        rgb, ragged, ends = (
            random_patch(photos, WIDTH, rng)[:HEIGHT],
            0,
            np.maximum(ends, rng.uniform(-90, -62)),
        )
    edge = np.interp(np.abs(np.linspace(-180, 180, WIDTH) + rng.normal(0, 6)), BEARINGS, ends)
    there = _levels(np.linspace(0, 1, HEIGHT))[0][:, None] < edge + ragged * (
        _noise(rows, 120, rng) + _noise(4, 14, rng)
    )
    return np.dstack([np.clip(rgb, 0, 255), 255 * there]).astype(np.uint8)


def hair(texture: Pixels, shape: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Part]:
    """The vertices and normals of a shell that suits a face of (68,3) points."""
    (heights, widths), bearings = _levels(_UV[:, 1]), 2 * np.pi * (_UV[:, 0] - 0.5)
    shell = np.column_stack(
        [
            RADII[0] * widths * np.sin(bearings),
            heights - CENTRE[1],
            -RADII[2] * widths * np.cos(bearings),
        ]
    )
    normals = shell * np.where(shell[:, 1:2] > 0, (1, 0, 1), 1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    volume = (
        rng.exponential(8)
        * (1 + 0.25 * rng.standard_normal(len(shell)))
        * (1 + np.minimum(normals[:, 2], 0))
    )
    shell[:, 0] *= (shape[16, 0] - shape[0, 0]) / 149
    return CENTRE + shell + volume[:, None] * normals, normals, Part(_TRIANGLES, _PAINT, texture)


def glasses(shape: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Part]:
    """Rims, temples and, in some, dark lenses."""
    turns, thick = np.linspace(0, 2 * np.pi, 17), rng.uniform(0.7, 3)
    squareness, size = rng.uniform(0.5, 1), (rng.uniform(25, 30), rng.uniform(13, 23))
    ring = np.column_stack([np.cos(turns), np.sin(turns)])
    ring = np.sign(ring) * np.abs(ring) ** squareness * size
    centre = np.array([size[0] + 7, shape[36:48, 1].mean() + 3, shape[27, 2] - 2])
    rim = centre + np.column_stack([ring, 0.2 * (ring[:, 0] + size[0])])
    ear = shape[16] + (9, -12, 25)
    path = np.vstack(
        [
            (0, centre[1] - 8, centre[2] - 2),
            np.roll(rim[:-1], 8, axis=0),
            rim[8:],
            (ear[0] - 5, centre[1] - 6, rim[0, 2] + 4),
            ear,
        ]
    )
    ribbons = [np.concatenate([path - thick * axis, path + thick * axis]) for axis in np.eye(3)]
    if rng.random() < 0.4:
        ribbons.append(np.concatenate([rim, np.broadcast_to(rim.mean(axis=0), rim.shape)]))
    ribbons += [ribbon * (-1, 1, 1) for ribbon in ribbons]
    starts = np.cumsum([0, *map(len, ribbons)])
    triangles = np.concatenate(
        [
            start + grid_triangles(2, len(own) // 2)
            for start, own in zip(starts, ribbons, strict=False)
        ]
    )
    paint = np.full(
        (len(triangles), 3, 3), rng.choice([15, 30, 60, 150]) * rng.uniform(0.7, 1.3, 3), np.float32
    )
    vertices = np.concatenate(ribbons)
    return (
        vertices,
        np.zeros_like(vertices),
        Part(triangles.astype(np.int32), paint, np.zeros((1, 1, 4), np.uint8)),
    )
