"""Another camera and another light for each of (n,3,S,S) crops, whose values run from 0 to 1."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from pifa.imaging.contrast import DEVIATION, GREY, MARGIN_PARTS, VARIANCE_FLOOR
from pifa.training.networks.convnet import PIXEL_SCALE
from pifa.training.networks.device import fusable
from pifa.training.networks.dice import Dice

_SHARPENING = -0.7, 0.9  # the weight of an unsharp mask, which blurs when it is negative
_BRIGHTNESS = 0.3, 0.59, 0.11  # each channel's share of it
_GREY_CHANCE, _SATURATIONS = 0.12, (0.5, 1.4)
_TINT_CHANCE, _LEAST_TINT = 0.07, 0.01  # of light in one colour, as on a stage or in night vision
_WHITE_BALANCE = 0.07  # the standard deviation of each channel's log gain
_LOG_EXPOSURE, _USUAL_LOG_EXPOSURE = 0.22, -0.1  # too dark is commoner than too light
_SHADOW_CELLS, _ROOT_OF_SHADOW = 4, (0, 0.55)  # squaring makes a deep shadow rare
_BOW, _MAX_BOW = 0.35, 0.9  # how far the tone curve bends, much as a gamma would
_NOISE_LEVELS = 0.3 / 255, 6 / 255
_STREAK = 0.25  # the deviation of the log of a blur's length over its width, as a camera moves


class _Light(NamedTuple):
    sharpening: Tensor
    saturation: Tensor
    gains: Tensor
    log_shadow: Tensor
    noise: Tensor
    noise_level: Tensor
    bow: Tensor


def relit(crops: Tensor, dice: Dice) -> Tensor:
    """With another sharpness, colour, shadow, exposure, noise and tone curve."""
    count, size = len(crops), crops.shape[2]
    each, channels = (count, 1, 1, 1), (count, 3, 1, 1)
    has_colour = ~dice.happens(_GREY_CHANCE, *each)
    tints = dice.uniform((0, 1), *channels) ** 2 + _LEAST_TINT
    tints = (tints / tints.amax(1, keepdim=True)).where(dice.happens(_TINT_CHANCE, *each), 1)
    log_gains = dice.normal(_WHITE_BALANCE, *channels) * has_colour + _USUAL_LOG_EXPOSURE
    shadows = dice.normal(1, count, 1, _SHADOW_CELLS, _SHADOW_CELLS)
    light = _Light(
        sharpening=dice.uniform(_SHARPENING, *each),
        saturation=dice.uniform(_SATURATIONS, *each) * has_colour,
        gains=tints * (log_gains + dice.normal(_LOG_EXPOSURE, *each)).exp(),
        log_shadow=enlarged(shadows * dice.uniform(_ROOT_OF_SHADOW, *each) ** 2, size),
        # Noise for every crop would take longer to draw than all else here, so they share one.
        noise=dice.normal(1, size, size),
        noise_level=dice.log_uniform(_NOISE_LEVELS, *each),
        bow=dice.normal(_BOW, *each).clamp(-_MAX_BOW, _MAX_BOW),
    )
    return _relight(crops, pad(crops, (1, 1, 1, 1), "replicate"), light)


@fusable
def _relight(crops: Tensor, padded: Tensor, light: _Light) -> Tensor:
    around = padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]
    around = around.add_(padded[..., :-2, 1:-1]).add_(padded[..., 2:, 1:-1])
    crops = around.mul_(-light.sharpening / 4).addcmul_(crops, 1 + light.sharpening)
    (red, green, blue), shares = crops.split(1, dim=1), _BRIGHTNESS
    grey = (shares[0] * red).add_(green, alpha=shares[1]).add_(blue, alpha=shares[2])
    crops = crops.mul_(light.saturation * light.gains)
    crops = crops.addcmul_(grey, (1 - light.saturation) * light.gains)
    crops = crops.mul_(light.log_shadow.exp()).addcmul_(light.noise, light.noise_level).clamp_(0, 1)
    return crops.mul_((1 + light.bow).addcmul(crops, -light.bow))


def enlarged(cells: Tensor, size: int) -> Tensor:
    """(...,size,size): a few cells, smoothly interpolated."""
    count = cells.shape[-1]
    weights = _tents(torch.linspace(0, count - 1, size, device=cells.device), count)
    return weights @ (cells @ weights.T)


def coarsened(crops: Tensor, factors: Tensor, dice: Dice) -> Tensor:
    """As if they had been enlarged from small images, by (n,) factors."""
    size = crops.shape[2]
    factors = (factors[:, None] * dice.normal(_STREAK, len(crops), 2).exp()).clamp(min=1)
    places = torch.arange(size, device=crops.device) / factors[..., None]
    enlarging = _tents(places, size)
    across, down = (enlarging @ normalize(enlarging.mT.square(), p=1, dim=3)).split(1, dim=1)
    return down @ crops @ across.mT


def _tents(places: Tensor, cells: int) -> Tensor:
    """(...,cells): the weights that interpolate linearly at these places."""
    return (1 - (places[..., None] - torch.arange(cells, device=places.device)).abs()).relu_()


def standardized(crops: Tensor) -> Tensor:
    """As a layer's network takes them. This is `imaging.contrast.standardize`, for tensors."""
    margin = crops.shape[2] // MARGIN_PARTS
    middle = crops[..., margin:-margin, margin:-margin].flatten(1)
    mean = middle.mean(1)
    variance = middle.square().mean(1) - mean.square()
    gain = DEVIATION * PIXEL_SCALE / (variance + VARIANCE_FLOOR / 255**2).sqrt()
    crops = (-gain * mean)[:, None, None, None].addcmul(crops, gain[:, None, None, None])
    return crops.clamp_(-GREY * PIXEL_SCALE, (255 - GREY) * PIXEL_SCALE)
