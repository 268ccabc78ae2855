"""Training batches for one network layer of the cascade, each made at once on the device."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from pifa.geometry.scheme import BUILT_IN_COUNT
from pifa.training.data import starts
from pifa.training.networks import lighting, occluders
from pifa.training.networks.bends import Bends
from pifa.training.networks.device import constant
from pifa.training.networks.dice import FULL_TURN, Dice
from pifa.training.networks.face_table import FaceTable, Labels
from pifa.training.networks.windows import Windows, pixel_grid, rolls_of

# The share of the crops that is spoiled in each way, at a harshness of 1.
_COVERED, _COARSENED, _CUT_AT_EACH_EDGE = 0.3, 0.2, 0.02
_MAX_CUT = 0.3  # the share of a face that may lie beyond a photo's edge
_COARSE_SIDES = 18, 70  # the pixels that a coarsened crop is enlarged from
# Training images end close to the face, and a network must not learn to find it by their edges. So
# beyond the edge there is a texture, or black, or in the other crops the edge's pixels repeated.
_TEXTURE_BEYOND, _BLACK_BEYOND = 0.33, 0.2
_TEXTURE_SIDES, _TEXTURE_CENTRES = (0.2, 0.7), (0.35, 0.65)  # as shares of the image's size
# A later layer is sometimes started much further off than usual.
_FAR_START_CHANCE, _FAR_START_SPREAD = 0.04, 2.5
# The score must refuse a face that is read the wrong way up, so such faces count as non-faces.
_INVERTED_CHANCE, _INVERSIONS = 0.015, (0.6 * math.pi, 1.4 * math.pi)
_TURNED_TILE_CHANCE = 0.3  # a detector's mistakes come at any roll
_STRETCH_CHANCE, _STRETCH = 0.5, 0.025  # it gives a face other proportions
_VALIDATION_SPREAD = 0.5


class View(NamedTuple):
    """How a layer sees a face, and how far off the estimate that it starts from may be."""

    size: int
    """The crop's side in pixels."""
    zoom: float
    """The window's side over the face's."""
    shift: float
    """The standard deviation of the window's centre, over its side."""
    scale: float
    """The standard deviation of the log of its side."""
    roll: float
    """The standard deviation of its angle, in degrees."""
    from_box: bool = False
    """Whether it is the first layer, which starts from a box. Later ones see the face upright."""

    @property
    def face_side(self) -> float:
        """In the crop's pixels."""
        return self.size / self.zoom


class Batch(NamedTuple):
    crops: Tensor
    """(n,3,S,S) from 0 to 1."""
    labels: Labels
    """In the windows' coordinates."""


@dataclass(frozen=True)
class LayerBatches:
    table: FaceTable
    view: View
    harshness: float = 1.0
    """Scales how often crops are covered or blurred. A small network does best on milder ones."""

    def draw(self, count: int, dice: Dice) -> Batch:
        """So many augmented crops, of random faces and a few non-faces."""
        crops, labels = self.unlit(count, dice)
        some = dice.some(count, _COARSENED * self.harshness)
        factors = self.view.size / dice.log_uniform(_COARSE_SIDES, len(some))
        crops[some] = lighting.coarsened(crops[some], factors, dice)
        return Batch(lighting.relit(crops, dice), labels)

    def unlit(self, count: int, dice: Dice, inverted: float = _INVERTED_CHANCE) -> Batch:
        """The same, with their photos' own sharpness and light."""
        labels = self.table.labels.take(rows := self.table.draw(count, dice))
        spreads = self._spreads(count, dice)
        is_inverted = dice.happens(inverted, count)
        rolls = self._rolls(labels, spreads, dice) + is_inverted * dice.uniform(_INVERSIONS, count)
        is_turned_tile = (1 - labels.is_face) * dice.happens(_TURNED_TILE_CHANCE, count)
        rolls = rolls + is_turned_tile * dice.uniform(FULL_TURN, count)
        windows = _stretched(self._windows(labels, rolls, spreads, dice), dice)
        frames = self._frames(labels, dice)

        labels = labels._replace(is_face=labels.is_face * ~is_inverted).into(windows, rolls)
        bends = Bends.draw(labels.points, dice)
        crops, is_outside = self.table.crops(rows, windows, bends.grid(self.view.size), frames)
        return self._spoiled(Batch(crops, bends.apply(labels)), is_outside, dice)

    def plain(self, dice: Dice) -> Batch:
        """Each of the table's faces once, unspoiled and from a close start."""
        rows = torch.arange(self.table.faces, device=dice.device)
        labels = self.table.labels.take(rows)
        spreads = torch.full_like(labels.is_face, _VALIDATION_SPREAD)
        rolls = self._rolls(labels, spreads, dice)
        windows = self._windows(labels, rolls, spreads, dice)
        crops = self.table.crops(rows, windows, pixel_grid(self.view.size, dice.device))
        return Batch(crops.pixels, labels.into(windows, rolls))

    def _spreads(self, count: int, dice: Dice) -> Tensor:
        """(n,) factors that say how rough each start is."""
        chances = constant(tuple(accumulate(starts.SPREAD_CHANCES)), dice.device)
        spreads = constant(starts.SPREADS, dice.device)[dice.pick(chances, count)]
        is_far = dice.happens(0 if self.view.from_box else _FAR_START_CHANCE, count)
        return spreads.where(~is_far, _FAR_START_SPREAD * spreads)

    def _rolls(self, labels: Labels, spreads: Tensor, dice: Dice) -> Tensor:
        errors = spreads * dice.normal(math.radians(self.view.roll), len(spreads))
        own = rolls_of(labels.rotation)
        # From a box, a face keeps the roll that it has in its photo, unless that is steep.
        return errors + own * (own.abs() > math.pi / 4) if self.view.from_box else errors + own

    def _windows(self, labels: Labels, rolls: Tensor, spreads: Tensor, dice: Dice) -> Windows:
        view, count = self.view, len(rolls)
        windows = Windows.round(labels.points[:, -BUILT_IN_COUNT:], rolls, view.zoom)
        if view.from_box:
            growths = dice.uniform(starts.GROWTH, count) * dice.happens(starts.LOOSE_CHANCE, count)
            rises = dice.uniform(starts.RISE, count) * growths / view.zoom
            windows = windows.moved(pad(-rises[:, None], (1, 0)), 1 + growths)
        errors = dice.normal(1, count, 3).clamp(-starts.MAX_DEVIATIONS, starts.MAX_DEVIATIONS)
        shifts, log_growths = (spreads[:, None] * errors).split([2, 1], dim=1)
        return windows.moved(view.shift * shifts, (view.scale * log_growths[:, 0]).exp())

    def _frames(self, labels: Labels, dice: Dice) -> Tensor:
        """(n,2,2): where each photo is taken to begin and end. That cuts some faces off."""
        count, (low, high) = len(labels.points), labels.points.aminmax(dim=1)
        depths = (high - low) * dice.uniform((0, _MAX_CUT), count, 2)
        is_cut = dice.happens(_CUT_AT_EACH_EDGE * self.harshness, count, 2, 2)
        uncut = constant(((-math.inf,), (math.inf,)), dice.device)
        return torch.stack([low + depths, high - depths], 1).where(is_cut, uncut)

    def _spoiled(self, batch: Batch, is_outside: Tensor, dice: Dice) -> Batch:
        """Fill in what lies beyond the photos, and cover some faces. The batch is changed."""
        crops, labels, count = batch.crops, batch.labels, len(batch.crops)
        some = dice.some(count, _TEXTURE_BEYOND)
        textures = self._textures(len(some), dice)
        crops.mul_(~(is_outside & dice.happens(_BLACK_BEYOND, count, 1, 1, 1)))
        crops[some] = textures.where(is_outside[some], crops[some])

        some = dice.some(count, min(_COVERED * self.harshness, _TEXTURE_BEYOND))
        covered = occluders.cover(crops[some], labels.points[some], textures[: len(some)], dice)
        crops[some], flags = covered.crops, labels.covered[some]
        # NaN stays NaN. A face without flags would otherwise only ever say "covered".
        labels.covered[some] = flags.maximum(covered.hidden[:, : flags.shape[1]])
        return batch

    def _textures(self, count: int, dice: Dice) -> Tensor:
        sizes = self.table.sizes(rows := self.table.draw_textures(count, dice))
        windows = Windows.square(
            centres=sizes * dice.uniform(_TEXTURE_CENTRES, count, 2),
            sides=sizes.amin(1) * dice.uniform(_TEXTURE_SIDES, count),
            rolls=dice.uniform(FULL_TURN, count),
        )
        return self.table.crops(rows, windows, pixel_grid(self.view.size, dice.device)).pixels


def _stretched(windows: Windows, dice: Dice) -> Windows:
    count = len(windows.axes)
    strain = dice.normal(_STRETCH, count, 2, 2) * dice.happens(_STRETCH_CHANCE, count, 1, 1)
    return windows._replace(axes=windows.axes + windows.axes @ (strain + strain.mT) / 2)
