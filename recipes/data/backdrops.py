"""Pictures that seldom hold a face, for `open`: tiles of a few photos, and made-up clutter."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pifa.arrays import Pixels
from pifa.training.data.augment import random_patch

SIDE = 384


def photo_tiles(folders: list[Path]) -> list[Pixels]:
    """Each photo whole, and in parts at twice and four times the size."""
    tiles = []
    for path in sorted(path for folder in folders for path in folder.rglob("*.png")):
        photo = Image.open(path).convert("RGB")
        for parts in (own for own in (1, 2, 4) if own * SIDE <= 1.5 * min(photo.size)):
            factor = parts * SIDE / min(photo.size)
            pixels = np.asarray(photo.resize([round(factor * side) for side in photo.size]))
            tiles += [
                np.ascontiguousarray(tile)
                for row in np.array_split(pixels, parts)
                for tile in np.array_split(row, parts, axis=1)
            ]
    return tiles


def clutter(photos: list[Pixels], rng: np.random.Generator) -> Pixels:
    """Overlapping discs and boxes of all sizes, some in rows like windows, cut from photos."""
    image = Image.fromarray(random_patch(photos, SIDE, rng))
    boxy = rng.random()
    for size in np.sort(8 / rng.uniform(0.001, 1, rng.integers(30, 160)) ** 0.75)[::-1].clip(
        0, SIDE
    ):
        width, height = np.ceil(size * rng.uniform(0.4, 1.6, 2)).astype(int).tolist()
        patch = Image.fromarray(random_patch(photos, int(rng.choice([1, 3, 32])), rng)).resize(
            (width, height)
        )
        mask = Image.new("L", patch.size, 255 * (rng.random() < boxy))
        ImageDraw.Draw(mask).ellipse((0, 0, width, height), 255)
        left, top = rng.integers(-20, SIDE, 2).tolist()
        for copy in range(rng.choice([1, 1, 2, 4])):
            image.paste(patch, (left + round(copy * 1.8 * width), top), mask)
    return np.asarray(image.resize((SIDE * 3 // 4,) * 2))
