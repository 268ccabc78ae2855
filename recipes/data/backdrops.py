"""Pictures that seldom hold a face, for `open`: tiles of a few photos, and made-up clutter."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pifa.arrays import Pixels
from pifa.training.data.patches import random_patch

_SIDE = 384  # pixels
_GRIDS = 1, 2, 4  # tiles along each side of a photo
_MAX_ENLARGEMENT = 1.5

_SHAPES = 30, 160  # in one picture of clutter
# Sizes follow a power law from the smallest, in pixels, as do those of things in real photos.
_SMALLEST_SHAPE, _SIZE_EXPONENT = 8, 0.75
_ASPECTS = 0.4, 1.6
_TEXTURE_SIDES = [1, 3, 32]  # pixels that a shape is enlarged from: plain, shaded or textured
_COPIES, _COPY_SPACING = [1, 1, 2, 4], 1.8  # rows of equal shapes are like windows, or like eyes
_OVERHANG = 20  # pixels beyond the top and the left edge


def photo_tiles(folders: list[Path]) -> list[Pixels]:
    """Each photo whole, and in parts at twice and four times the size."""
    tiles = []
    for path in sorted(path for folder in folders for path in folder.rglob("*.png")):
        photo = Image.open(path).convert("RGB")
        for grid in _GRIDS:
            if (factor := grid * _SIDE / min(photo.size)) > _MAX_ENLARGEMENT:
                continue
            pixels = np.asarray(photo.resize([round(factor * side) for side in photo.size]))
            for row in np.array_split(pixels, grid):
                tiles += map(np.ascontiguousarray, np.array_split(row, grid, axis=1))
    return tiles


def clutter(photos: list[Pixels], rng: np.random.Generator) -> Pixels:
    """Overlapping discs and boxes of all sizes, cut from photos."""
    image, share_of_boxes = Image.fromarray(random_patch(photos, _SIDE, rng)), rng.random()
    sizes = _SMALLEST_SHAPE / rng.uniform(0.001, 1, rng.integers(*_SHAPES)) ** _SIZE_EXPONENT
    for size in np.sort(sizes.clip(0, _SIDE))[::-1]:  # The small ones go on top.
        width, height = np.ceil(size * rng.uniform(*_ASPECTS, 2)).astype(int).tolist()
        texture = random_patch(photos, int(rng.choice(_TEXTURE_SIDES)), rng)
        patch = Image.fromarray(texture).resize((width, height))
        mask = Image.new("L", patch.size, 255 if rng.random() < share_of_boxes else 0)
        ImageDraw.Draw(mask).ellipse((0, 0, width, height), 255)
        left, top = rng.integers(-_OVERHANG, _SIDE, 2).tolist()
        for copy in range(rng.choice(_COPIES)):
            image.paste(patch, (left + round(copy * _COPY_SPACING * width), top), mask)
    reduced = _SIDE * 3 // 4  # Reducing it softens the shapes' edges.
    return np.asarray(image.resize((reduced, reduced)))
