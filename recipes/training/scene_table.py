"""Whole photos and their faces as tensors on one device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pifa.arrays import Pixels
from pifa.training.networks.device import floats
from pifa.training.networks.dice import Dice
from pifa.training.networks.image_bank import Crops, ImageBank
from pifa.training.networks.windows import Windows, pixel_grid
from recipes.data.scenes import Scene, Squares

NOWHERE = -1e5
"""The x and the y of a square that only fills up a table."""

_LEVELS, _FINENESS = 4, 1.4  # a crop is cut from the level that is about so much finer than it
_MOST_FACES = 160  # of a photo. The others are its smallest
_SMALLEST_SHOWN = 10  # pixels. A smaller face is never the reason for a crop


class Marks(NamedTuple):
    """F squares in each of n images."""

    centres: Tensor
    """(n,F,2) pixels."""
    sides: Tensor
    """(n,F), as are the rest."""
    yaws: Tensor
    """Degrees, or NaN."""
    rolls: Tensor
    """Radians, or NaN."""
    is_sure: Tensor
    """Else it is only a possible face."""


class Spots(NamedTuple):
    """Places to cut n crops at."""

    scenes: Tensor
    centres: Tensor
    """(n,2) pixels of the photo."""
    steps: Tensor
    """The photo's pixels for each of the crop's."""


class Pyramids:
    """Square crops at any scale, from images that are kept at several."""

    def __init__(self, images: Iterator[Pixels], levels: int, device: torch.device) -> None:
        self._bank, self._levels = ImageBank(self._halvings(images, levels), device), levels
        self.sizes = self._bank.sizes[::levels]

    @staticmethod
    def _halvings(images: Iterator[Pixels], levels: int) -> Iterator[tuple[Pixels, float]]:
        return ((image, 0.5**level) for image in images for level in range(levels))

    def crops(self, images: Tensor, windows: Windows, size: int) -> Crops:
        levels = (_FINENESS * windows.sides / size).log2().floor().clamp(0, self._levels - 1)
        rows = images * self._levels + levels.long()
        return self._bank.crops(rows, windows, pixel_grid(size, images.device))


class SceneTable:
    def __init__(self, scenes: list[Scene], device: torch.device) -> None:
        self.photos = Pyramids((scene.decode() for scene in scenes), _LEVELS, device)
        columns = np.zeros((len(scenes), _MOST_FACES, 6))
        columns[..., :3] = NOWHERE, NOWHERE, 1
        for row, scene in zip(columns, scenes, strict=True):
            both = Squares.concatenate([scene.faces, scene.doubtful])
            is_sure = np.arange(len(both)) < len(scene.faces)
            table = np.c_[both.centres, both.sides, both.yaws, np.radians(both.rolls), is_sure]
            row[: len(both)] = table[np.argsort(-both.sides)[:_MOST_FACES]]
        centres, others = floats(columns, device).split([2, 4], dim=2)
        sides, yaws, rolls, is_sure = others.unbind(2)
        self.marks = Marks(centres, sides, yaws, rolls, is_sure > 0)

        weights = floats([scene.weight for scene in scenes], device)
        self._cumulative = weights.cumsum(0)
        self._faces = (self.marks.is_sure & (sides >= _SMALLEST_SHOWN)).nonzero()
        # A crowd's faces are alike, so each counts for less than a face that is alone.
        of_face = self._faces[:, 0]
        self._cumulative_of_faces = (weights[of_face] / of_face.bincount()[of_face].sqrt()).cumsum(
            0
        )

    @property
    def faces(self) -> int:
        """How many `at_faces` chooses from."""
        return len(self._faces)

    def draw(self, count: int, dice: Dice) -> Tensor:
        """So many scenes, each by its weight."""
        return dice.pick(self._cumulative, count)

    def at_faces(self, sides: Tensor, dice: Dice) -> Spots:
        """Spots at which sure faces have these (n,) sides in the crops."""
        scenes, faces = self._faces[dice.pick(self._cumulative_of_faces, len(sides))].unbind(1)
        return Spots(
            scenes, self.marks.centres[scenes, faces], self.marks.sides[scenes, faces] / sides
        )
