"""Things pasted over crops. Their outlines are exact labels of what is covered.

Lengths are in sides of the window. Pairs of numbers are the ranges that values are drawn from. All
were set by eye, to look like what covers faces in photos.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from pifa.geometry.eyes import EYE_POINTS
from pifa.geometry.scheme import BUILT_IN_COUNT, built_in_indices
from pifa.training.networks.device import constant, fusable
from pifa.training.networks.dice import FULL_TURN, Dice, Range
from pifa.training.networks.lighting import enlarged
from pifa.training.networks.windows import pixel_grid, turns

_BLOBS = 5  # of one occluder at most
_CENTRES, _HALF_SIZES = (-0.4, 0.4), (0.05, 0.27)
_BAR_HALF_LENGTHS, _BAR_HALF_WIDTHS = (0.25, 0.7), (0.015, 0.06)
_FEATHERS, _RAGGED_CELLS, _RAGGEDNESS = (0.04, 0.2), 6, (0, 0.025)
_CONTRASTS = 0.2, 1.4  # of the texture that shows through a colour

_FINGERS, _HAND_BRIGHTNESS, _HAND_SHADING = 4, (0.8, 1.25), (0.1, 0.55)
_FINGER_HALF_LENGTHS, _FINGER_HALF_WIDTHS = (0.17, 0.26), (0.04, 0.06)
_FINGER_SPACING = 2.1  # in half widths, which leaves a thin gap
_HAND_TURN, _FINGER_TURN = 0.6, 0.12  # standard deviations in radians
_PALM_BEHIND, _PALM_HALF_LENGTH = 0.4, 0.25

_MASK_POINTS = tuple(map(int, built_in_indices("nose_bridge_3 chin right_jaw_3 left_jaw_3")))
_MASK_TOPS, _MASK_BELOW_CHIN = (-0.03, 0.14), 0.03  # the first lets some slip off the nose
_MASK_WIDTHS = 0.85, 1.1  # as a share of the face's
_PEAK_BELOW_TOP, _PEAK_HALF_SIDE = 0.1, 0.16
_MASK_COLOURS = (0.85, 0.85, 0.87), (0.57, 0.71, 0.82), (0.09, 0.09, 0.11), (0.39, 0.39, 0.39)
_MASK_LOG_BRIGHTNESS, _MASK_LOG_TINT = 0.2, 0.08  # standard deviations

_EYES = tuple(map(tuple, EYE_POINTS.tolist()))
_LENS_HALF_WIDTHS, _LENS_HALF_HEIGHTS = (0.7, 0.95), (0.07, 0.11)  # the first in eye widths
_LENS_BRIGHTNESS, _LENS_TINTS = (0.02, 0.2), (0.7, 1.3)
_LEAST_HALF_SIZE = 0.02  # keeps some cloth or glass on a face that is seen from the side


class _Occluders(NamedTuple):
    """n of them, each made of rounded rectangles."""

    blobs: Tensor
    """(n,_BLOBS,5): x, y, half the width, half the height, and the angle."""
    colours: Tensor
    """(n,3), or NaN for the texture's own."""
    shading: Tensor
    """(n,): how much darker the edges are. Only that sets skin apart from skin."""


class _Scene(NamedTuple):
    """What an occluder is made to suit."""

    crops: Tensor
    points: Tensor
    """(n,68,2): the built-in points."""
    dice: Dice

    def uniform(self, bounds: Range, columns: int = 1) -> Tensor:
        return self.dice.uniform(bounds, len(self.crops), columns)

    def occluders(
        self, blobs: list[Tensor], colours: Tensor | None = None, shading: Range = (0, 0)
    ) -> _Occluders:
        """The last of the blobs is repeated, to fill up their number."""
        if colours is None:
            colours = self.crops.new_full((len(self.crops), 3), torch.nan)
        blobs = blobs + blobs[-1:] * (_BLOBS - len(blobs))
        return _Occluders(torch.stack(blobs, 1), colours, self.uniform(shading)[:, 0])


class Covered(NamedTuple):
    crops: Tensor
    hidden: Tensor
    """(n,T): 1 where a tracked point is now covered, else 0."""


def cover(crops: Tensor, points: Tensor, textures: Tensor, dice: Dice) -> Covered:
    """Paste one thing over each of (n,3,S,S) crops, whose (n,T,2) tracked points are given."""
    count, size = len(crops), crops.shape[2]
    scene = _Scene(crops, points[:, -BUILT_IN_COUNT:], dice)
    kinds = dice.pick(constant(tuple(accumulate(_CHANCES.values())), dice.device), count)
    rows, of_each_kind = torch.arange(count, device=dice.device), [make(scene) for make in _CHANCES]
    chosen = _Occluders(*(torch.stack(f)[kinds, rows] for f in zip(*of_each_kind, strict=True)))

    each = count, 1, 1, 1
    ragged = dice.normal(1, count, 2, _RAGGED_CELLS, _RAGGED_CELLS)
    grid = pixel_grid(size, dice.device) + enlarged(ragged * dice.uniform(_RAGGEDNESS, *each), size)
    pattern = textures[:, 1:2] - textures[:, 1:2].mean((2, 3), keepdim=True)
    colours = chosen.colours[..., None, None]
    tinted = colours * (1 + dice.uniform(_CONTRASTS, *each) * pattern)
    patches = textures.where(colours.isnan(), tinted)
    crops, shares = _paste(crops, patches, grid, chosen, dice.uniform(_FEATHERS, *each))
    hidden = grid_sample(shares, 2 * points[:, None], align_corners=False)[:, 0, 0] > 0.5
    return Covered(crops, hidden.float())


@fusable
def _paste(
    crops: Tensor, patches: Tensor, grid: Tensor, occluders: _Occluders, feathers: Tensor
) -> tuple[Tensor, Tensor]:
    """The covered crops, and the (n,1,S,S) share of each pixel that is covered."""
    x, y, half_width, half_height, angle = occluders.blobs[..., None, None].unbind(2)
    x, y, cos, sin = grid[:, :1] - x, grid[:, 1:] - y, angle.cos(), angle.sin()
    along = (cos / half_width * x).addcmul_(sin / half_width, y)
    across = (cos / half_height * y).addcmul_(-sin / half_height, x)
    fourth_power = along.square_().square_().add_(across.square_().square_()).amin(1, keepdim=True)
    shares = (0.5 + (1 - fourth_power.sqrt().sqrt()) / feathers).clamp(0, 1)
    shade = 1 - occluders.shading[:, None, None, None] * fourth_power.clamp(max=1)
    return crops.lerp((patches * shade).clamp(0, 1), shares), shares


def _blob(*parts: Tensor | float) -> Tensor:
    """(n,5) from columns and numbers. The first part must be a tensor."""
    first = parts[0]
    assert isinstance(first, Tensor)
    columns = [p if isinstance(p, Tensor) else first.new_full((len(first), 1), p) for p in parts]
    return torch.cat(columns, 1)


def _thing(scene: _Scene) -> _Occluders:
    draw = scene.uniform
    return scene.occluders([_blob(draw(_CENTRES, 2), draw(_HALF_SIZES, 2), draw(FULL_TURN))])


def _bar(scene: _Scene) -> _Occluders:
    half_sizes = scene.uniform(_BAR_HALF_LENGTHS), scene.uniform(_BAR_HALF_WIDTHS)
    return scene.occluders(
        [_blob(scene.uniform(_CENTRES, 2), *half_sizes, scene.uniform(FULL_TURN))]
    )


def _hand(scene: _Scene) -> _Occluders:
    """Up to four fingers that reach in from the edge, and the hand behind them."""
    crops, dice, count = scene.crops, scene.dice, len(scene.crops)
    centre, half_width = scene.uniform(_CENTRES, 2), scene.uniform(_FINGER_HALF_WIDTHS)
    angle = torch.atan2(centre[:, 1:], centre[:, :1]) + dice.normal(_HAND_TURN, count, 1)
    outwards, sideways = turns(angle[:, 0]).unbind(2)
    last, blobs = dice.below(_FINGERS, count, 1), []
    for finger in range(_FINGERS):
        place = (
            centre + _FINGER_SPACING * half_width * (last.clamp(max=finger) - last / 2) * sideways
        )
        turn = angle + dice.normal(_FINGER_TURN, count, 1)
        blobs.append(_blob(place, scene.uniform(_FINGER_HALF_LENGTHS), half_width, turn))
    palm = _blob(centre + _PALM_BEHIND * outwards, _PALM_HALF_LENGTH, _FINGERS * half_width, angle)
    size = crops.shape[2]
    cheeks = crops[..., size * 2 // 5 : size * 3 // 5, size // 4 : -size // 4].mean((2, 3))
    return scene.occluders([*blobs, palm], cheeks * scene.uniform(_HAND_BRIGHTNESS), _HAND_SHADING)


def _mask(scene: _Scene) -> _Occluders:
    """A cloth from cheek to cheek and to below the chin, and its peak on the nose."""
    dice, count = scene.dice, len(scene.crops)
    xs, ys = scene.points[:, constant(_MASK_POINTS, dice.device)].unbind(2)
    (left, right), nose_x = xs.aminmax(dim=1, keepdim=True), xs[:, :1]
    top, bottom = ys[:, :1] + scene.uniform(_MASK_TOPS), ys[:, 1:2] + _MASK_BELOW_CHIN
    half_width = (right - left) / 2 * scene.uniform(_MASK_WIDTHS) + _LEAST_HALF_SIZE
    half_height = ((bottom - top) / 2).clamp(min=_LEAST_HALF_SIZE)
    cloth = _blob((left + right) / 2, (top + bottom) / 2, half_width, half_height, 0)
    peak = _blob(nose_x, top + _PEAK_BELOW_TOP, _PEAK_HALF_SIDE, _PEAK_HALF_SIDE, math.pi / 4)
    colours = constant(_MASK_COLOURS, dice.device)[dice.below(len(_MASK_COLOURS), count)]
    log_gains = dice.normal(_MASK_LOG_BRIGHTNESS, count, 1) + dice.normal(_MASK_LOG_TINT, count, 3)
    return scene.occluders([cloth, peak], colours * log_gains.exp())


def _dark_glasses(scene: _Scene) -> _Occluders:
    width, half_height = scene.uniform(_LENS_HALF_WIDTHS), scene.uniform(_LENS_HALF_HEIGHTS)
    lenses = []
    for eye in scene.points[:, constant(_EYES, scene.dice.device)].unbind(1):
        left, right = eye[..., 0].aminmax(dim=1, keepdim=True)
        lenses.append(_blob(eye.mean(1), (right - left) * width + _LEAST_HALF_SIZE, half_height, 0))
    return scene.occluders(lenses, scene.uniform(_LENS_BRIGHTNESS) * scene.uniform(_LENS_TINTS, 3))


_CHANCES = {_thing: 0.33, _bar: 0.12, _hand: 0.31, _mask: 0.16, _dark_glasses: 0.08}
