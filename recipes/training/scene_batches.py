"""Training batches for the detector: parts of whole photos, with more faces blended in.

In a crop, positions count from its corner, so the centre of its first pixel is at a half.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pifa.imaging.contrast import GREY
from pifa.training.networks import lighting
from pifa.training.networks.device import constant, floats
from pifa.training.networks.dice import FULL_TURN, Dice
from pifa.training.networks.windows import Windows
from recipes.data.scenes import Mistake
from recipes.training.portraits import Portraits
from recipes.training.scene_table import NOWHERE, Marks, SceneTable, Spots

SIZE = 128
"""A crop's side in pixels."""
SIDES = 13.5, 42.0
"""A level of the pyramid must find the faces of these sides in pixels.

That is more than its octave, so that no size falls between two levels.
"""

# Where crops are cut: at earlier mistakes, at faces, or else anywhere.
_AT_MISTAKES, _AT_FACES = 0.24, 0.45
_FACES_FOR_FULL_SHARE = 4_000  # fewer would only be learned by heart
_ANYWHERE, _LEAST_STEP, _SMALLEST_VIEW = (0.1, 0.9), 0.7, 50  # the last is a whole photo's pixels
_OFF_CENTRE, _ZOOM_ERROR, _SQUEEZE = (-0.35, 0.35), 0.06, 0.03
_KEPT_WITHIN_CHANCE = 0.75  # of a crop to be moved into its photo
_GREY_BEYOND_CHANCE = 0.7  # as the detector pads. Otherwise it is black there
_NEAREST_MARKS, _TOO_SMALL_TO_MATTER = 24, 7  # the second is in pixels
# Rolls are mostly small, often tilted, and sometimes any. Deviations are in radians.
_TILT_CHANCE, _TILT = 0.25, 0.45
_PHOTOS_ROLL, _PHOTOS_ANY_ROLL_CHANCE = 0.04, 0.08
_PORTRAITS_ROLL, _PORTRAITS_ANY_ROLL_CHANCE = 0.15, 0.3
_TILE = SIZE // 2  # each quarter of a crop may get a portrait
_QUARTERS = (0, 0), (_TILE, 0), (0, _TILE), (_TILE, _TILE)
_PASTED_SHARE, _MARGIN, _ELBOW_ROOM = 0.5, 0.72, 0.62  # the last two are in sides of the faces
_BLURRED, _BLURS = 0.12, (1.1, 2.0)  # faces in a crowd are often out of focus
_DARK_CHANCE, _DARKNESS = 0.12, (0.1, 0.6)  # unlike the aligner's crops, these keep their exposure
_SPARE_MISTAKES = 4_000


class SceneBatch(NamedTuple):
    crops: Tensor
    """(n,3,SIZE,SIZE) from 0 to 1."""
    marks: Marks
    """In the crops."""
    scenes: Tensor
    windows: Windows
    """In those scenes."""


class SceneBatches:
    def __init__(self, table: SceneTable, portraits: Portraits, mistakes: list[Mistake]) -> None:
        self.table, self.portraits, device = table, portraits, table.marks.sides.device
        found = Spots(
            scenes=torch.tensor([mistake.scene for mistake in mistakes], device=device).long(),
            centres=floats([mistake.centre for mistake in mistakes], device).reshape(-1, 2),
            steps=floats([m.side / math.sqrt(math.prod(SIDES)) for m in mistakes], device),
        )
        self.mistakes = _joined(found, self._anywhere(_SPARE_MISTAKES, Dice(device, 0)))

    def draw(self, count: int, dice: Dice) -> SceneBatch:
        at_faces = math.ceil(_AT_FACES * count * min(self.table.faces / _FACES_FOR_FULL_SHARE, 1))
        at_mistakes = round(_AT_MISTAKES * count)
        again = dice.below(len(self.mistakes.scenes), at_mistakes)
        spots = _joined(
            Spots(*(field[again] for field in self.mistakes)),
            self.table.at_faces(dice.log_uniform(SIDES, at_faces), dice),
            self._anywhere(count - at_mistakes - at_faces, dice),
        )
        rolls = random_rolls(count, _PHOTOS_ROLL, _PHOTOS_ANY_ROLL_CHANCE, dice)
        is_mirrored = dice.happens(0.5, count)
        windows = self._windows(spots, rolls, dice).mirrored(is_mirrored)
        crops, is_outside = self.table.photos.crops(spots.scenes, windows, SIZE)
        beyond = dice.happens(_GREY_BEYOND_CHANCE, count, 1, 1, 1) * (GREY / 255)
        crops = beyond.where(is_outside, crops)
        marks = self._marks(spots.scenes, windows, rolls, is_mirrored)
        crops, marks = self._with_portraits(crops, marks, dice)
        return SceneBatch(_photographed(crops, dice), marks, spots.scenes, windows)

    def remember(self, batch: SceneBatch, crops: Tensor, places: Tensor, dice: Dice) -> None:
        """Show these (n,2) places of some of a batch's crops again later, as mistakes."""
        windows = Windows(*(part[crops] for part in batch.windows))
        centres = windows.to_image(places[:, None] / SIZE - 0.5)[:, 0]
        slots = dice.below(len(self.mistakes.scenes), len(crops))
        new = Spots(batch.scenes[crops], centres, windows.sides / SIZE)
        for field, values in zip(self.mistakes, new, strict=True):
            field[slots] = values

    def _anywhere(self, count: int, dice: Dice) -> Spots:
        sizes = self.table.photos.sizes[scenes := self.table.draw(count, dice)]
        # Most of a search's cells are on its finest level, and so are most of these.
        steps = (sizes.amin(1) / _SMALLEST_VIEW).clamp(min=1) ** dice.uniform(
            (0, 1), count
        ).square()
        return Spots(scenes, sizes * dice.uniform(_ANYWHERE, count, 2), steps)

    def _windows(self, spots: Spots, rolls: Tensor, dice: Dice) -> Windows:
        count, sizes = len(rolls), self.table.photos.sizes[spots.scenes]
        sides = SIZE * spots.steps.clamp(min=_LEAST_STEP) * dice.normal(_ZOOM_ERROR, count).exp()
        centres = spots.centres + sides[:, None] * dice.uniform(_OFF_CENTRE, count, 2)
        margins = (sides[:, None] / 2).minimum(sizes / 2)
        within = centres.clamp(margins, sizes - margins)
        centres = within.where(dice.happens(_KEPT_WITHIN_CHANCE, count, 1), centres)
        windows = Windows.square(centres, sides, rolls)
        return windows._replace(axes=windows.axes * dice.normal(_SQUEEZE, count, 1, 2).exp())

    def _marks(self, scenes: Tensor, windows: Windows, rolls: Tensor, is_mirrored: Tensor) -> Marks:
        """The scenes' marks that matter most to the crops."""
        marks, signs = Marks(*(f[scenes] for f in self.table.marks)), 1 - 2 * is_mirrored[:, None]
        centres = SIZE * (windows.from_image(marks.centres) + 0.5)
        sides = marks.sides * SIZE / windows.sides[:, None]
        remoteness = (
            (centres - SIZE / 2).abs().amax(2) - sides + SIZE * (sides < _TOO_SMALL_TO_MATTER)
        )
        nearest = remoteness.topk(_NEAREST_MARKS, largest=False).indices
        fields = sides, signs * marks.yaws, signs * (marks.rolls - rolls[:, None]), marks.is_sure
        return Marks(
            centres.take_along_dim(nearest[..., None], 1), *(f.gather(1, nearest) for f in fields)
        )

    def _with_portraits(self, crops: Tensor, marks: Marks, dice: Dice) -> tuple[Tensor, Marks]:
        """With a portrait in some of the crops' quarters, where there is room."""
        quarters = crops.unflatten(3, (2, _TILE)).unflatten(2, (2, _TILE)).permute(0, 2, 4, 1, 3, 5)
        some = dice.some(len(_QUARTERS) * len(crops), _PASTED_SHARE)
        count, crop, quarter = len(some), some // len(_QUARTERS), some % len(_QUARTERS)
        sides = dice.log_uniform(SIDES, count)
        offsets = dice.uniform((-1, 1), count, 2) * (_TILE / 2 - _MARGIN * sides[:, None])
        centres = constant(_QUARTERS, dice.device)[quarter] + _TILE / 2 + offsets
        apart = (marks.centres[crop] - centres[:, None]).abs().amax(2)
        is_free = (apart > _ELBOW_ROOM * (marks.sides[crop] + sides[:, None])).all(1)
        rolls = random_rolls(count, _PORTRAITS_ROLL, _PORTRAITS_ANY_ROLL_CHANCE, dice)
        squares, at = (
            Windows.square(offsets / _TILE, sides / _TILE, rolls),
            (crop, quarter // 2, quarter % 2),
        )
        pasted = self.portraits.paste(quarters[at], squares, is_free, dice)
        quarters[at] = pasted.tiles

        def extended(old: Tensor, new: Tensor, filling: float) -> Tensor:
            added = old.new_full((len(crops), len(_QUARTERS), *old.shape[2:]), filling)
            added[crop, quarter] = new
            return torch.cat([old, added], 1)

        return crops, Marks(
            centres=extended(
                marks.centres, centres.where(pasted.is_face[:, None], NOWHERE), NOWHERE
            ),
            sides=extended(marks.sides, sides, 1),
            yaws=extended(marks.yaws, pasted.yaws, 0),
            rolls=extended(marks.rolls, rolls, 0),
            is_sure=extended(marks.is_sure, pasted.is_face, 0),
        )


def _joined(*parts: Spots) -> Spots:
    return Spots(*(torch.cat(fields) for fields in zip(*parts, strict=True)))


def random_rolls(count: int, usual: float, any_chance: float, dice: Dice) -> Tensor:
    rolls = dice.normal(_TILT, count).where(
        dice.happens(_TILT_CHANCE, count), dice.normal(usual, count)
    )
    return dice.uniform(FULL_TURN, count).where(dice.happens(any_chance, count), rolls)


def _photographed(crops: Tensor, dice: Dice) -> Tensor:
    """With another focus, light and exposure, in eight bits."""
    some, each = dice.some(len(crops), _BLURRED), (len(crops), 1, 1, 1)
    crops[some] = lighting.coarsened(crops[some], dice.uniform(_BLURS, len(some)), dice)
    exposures = dice.log_uniform(_DARKNESS, *each).where(dice.happens(_DARK_CHANCE, *each), 1)
    return lighting.relit(crops, dice).mul_(255 * exposures).round_().div_(255)
