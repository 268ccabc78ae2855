"""Training batches for the verifier: faces and mistakes, in windows as rough as a detector's."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pifa.detection.verifier import CELLS_PER_SIDE
from pifa.geometry.shape_model import ShapeModel, built_in_part
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.outputs import DEGREES_PER_YAW
from pifa.training.networks import lighting, occluders
from pifa.training.networks.device import floats
from pifa.training.networks.dice import Dice
from pifa.training.networks.image_bank import ImageBank
from pifa.training.networks.windows import Windows, pixel_grid, turns
from recipes.data.tiles import Tiles
from recipes.training.scene_batches import random_rolls

_FACES_SHARE = 0.45
# How far off a box is, as deviations in sides of the face and of their log. A few are much worse.
_SHIFT, _GROWTH, _SQUEEZE = 0.06, 0.1, 0.06
_ROUGH_CHANCE, _ROUGHNESS = 0.1, 2.5
_USUAL_ROLL, _ANY_ROLL_CHANCE = 0.06, 0.17
# Many faces come with little round them. As many mistakes are cut so here, or it would be a sign of
# a face. The lengths are in sides of the square, from its centre.
_TIGHT_BELOW, _CUT_AT, _CUT_CHANCE = 0.9, (0.4, 0.9), 0.04
# Beyond a photo its edge repeats, as in a search. Or it is black there, or another photo shows.
_BLACK_BEYOND, _PHOTO_BEYOND = 0.12, 0.55
_COVERED = 0.12
_BLURRED, _BLURS = 0.2, (1.2, 3.5)
# A tile that the verifier gets wrong is drawn more often: by its error, and so much besides.
_LEAST_HARDNESS, _FIRST_HARDNESS, _MEMORY = 0.12, 0.25, 0.5
_MOST_HARDNESS = 0.5  # beyond it, the label is as likely to be wrong as the verifier


class TileBatch(NamedTuple):
    crops: Tensor
    """(n,3,S,S), as the network takes them."""
    rows: Tensor
    """(n,): the tiles that they show."""
    is_face: Tensor
    values: dict[str, Tensor]
    """What the verifier must give for a face besides the score. NaN is "not known"."""


class TileBatches:
    def __init__(
        self, tiles: Tiles, size: int, zoom: float, model: ShapeModel, device: torch.device
    ) -> None:
        self.size, self.zoom, squares = size, zoom, tiles.squares
        self._bank = ImageBank(((image, 1) for image in tiles.images), device)
        mean_face = built_in_part(model.mean[: model.tracked, :2])
        box = tight_boxes(mean_face)
        self._mean_face = floats((mean_face - box_centres(box)) / box_sides(box), device)
        self._grid = pixel_grid(size, device)
        self._centres, self._sides = floats(squares.centres, device), floats(squares.sides, device)
        self._yaws = floats(squares.yaws, device)
        self._rolls = floats(np.radians(squares.rolls), device)
        self._is_face = torch.tensor(tiles.is_face, device=device)
        self._weights = floats(tiles.weights, device).double()
        self._hardness = torch.full_like(self._sides, _FIRST_HARDNESS)
        is_tight = self._bank.sizes.amax(1) < 2 * _TIGHT_BELOW * self._sides
        of_faces = self._weights * self._is_face
        tight_share = of_faces[is_tight].sum() / of_faces.sum()
        self._cut_chances = _CUT_CHANCE + tight_share * ~self._is_face

    def draw(self, count: int, dice: Dice) -> TileBatch:
        chances = self._weights * (self._hardness + _LEAST_HARDNESS)
        faces = dice.pick((chances * self._is_face).cumsum(0), int(_FACES_SHARE * count))
        mistakes = dice.pick((chances * ~self._is_face).cumsum(0), count - len(faces))
        rows = torch.cat([faces, mistakes])
        turn = random_rolls(count, _USUAL_ROLL, _ANY_ROLL_CHANCE, dice)
        is_mirrored = dice.happens(0.5, count)
        windows, signs = self._windows(rows, turn, dice).mirrored(is_mirrored), 1 - 2 * is_mirrored
        centres = windows.from_image(self._centres[rows, None])
        sides, rolls = self._sides[rows] / windows.sides, signs * (self._rolls[rows] - turn)
        values = {
            "offset": centres[:, 0] * self.zoom * CELLS_PER_SIDE,
            "log_side": (sides * self.zoom).log(),
            "yaw": signs * self._yaws[rows] / DEGREES_PER_YAW,
            "roll": torch.stack([rolls.cos(), rolls.sin()], 1),
        }
        axes = turns(rolls.where(rolls.isfinite(), -signs * turn)) * sides[:, None, None]
        points = centres + self._mean_face @ axes.mT
        crops = self._spoiled(self._crops(rows, windows, dice), points, dice)
        return TileBatch(crops, rows, self._is_face[rows], values)

    def remember(self, batch: TileBatch, errors: Tensor) -> None:
        """Of the (n,) scores that the verifier gave."""
        rows = batch.rows
        self._hardness[rows] = errors.clamp(max=_MOST_HARDNESS).lerp(self._hardness[rows], _MEMORY)

    def _windows(self, rows: Tensor, rolls: Tensor, dice: Dice) -> Windows:
        count, sides = len(rows), self._sides[rows]
        roughness = 1 + (_ROUGHNESS - 1) * dice.happens(_ROUGH_CHANCE, count)
        centres = self._centres[rows] + (sides * roughness)[:, None] * dice.normal(_SHIFT, count, 2)
        sides = sides * self.zoom * (roughness * dice.normal(_GROWTH, count)).exp()
        windows = Windows.square(centres, sides, rolls)
        return windows._replace(axes=windows.axes * dice.normal(_SQUEEZE, count, 1, 2).exp())

    def _crops(self, rows: Tensor, windows: Windows, dice: Dice) -> Tensor:
        count = len(rows)
        is_cut = dice.uniform((0, 1), count) < self._cut_chances[rows]
        reaches = dice.uniform(_CUT_AT, count, 2, 2) * self._sides[rows, None, None]
        reaches = reaches.where(is_cut[:, None, None], torch.inf)
        reaches[:, 0] *= -1
        frames = self._centres[rows, None] + reaches
        crops, is_outside = self._bank.crops(rows, windows, self._grid, frames)
        others = crops[dice.below(count, count)]
        crops = others.where(is_outside & dice.happens(_PHOTO_BEYOND, count, 1, 1, 1), crops)
        return crops.mul_(~(is_outside & dice.happens(_BLACK_BEYOND, count, 1, 1, 1)))

    def _spoiled(self, crops: Tensor, points: Tensor, dice: Dice) -> Tensor:
        """Some are covered or blurred, and all get another light."""
        some = dice.some(len(crops), _COVERED)
        textures = crops[-len(some) :].flip(2)  # those of mistakes
        crops[some] = occluders.cover(crops[some], points[some], textures, dice).crops
        some = dice.some(len(crops), _BLURRED)
        crops[some] = lighting.coarsened(crops[some], dice.log_uniform(_BLURS, len(some)), dice)
        return lighting.standardized(lighting.relit(crops, dice))
