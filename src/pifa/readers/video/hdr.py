"""Tone mapping: from HDR video, as phones record it, to the sRGB that the models learned on.

Read as it is, HDR looks grey and flat. PyAV's FFmpeg lacks the zscale filter that its `tonemap`
needs, so the steps of ITU-R BT.2100 are done here, in one pass over the pixels.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pifa.arrays import Floats, Pixels
from pifa.compiled import long_kernel

_REFERENCE_WHITE = 203  # cd/m², of a white sheet of paper (ITU-R BT.2408). Light is in these units
_PEAK = 1000 / _REFERENCE_WHITE  # of HLG's reference display. Brighter light is clipped
_KNEE = 0.5  # light below this, which includes skin, is kept as it is
_DISPLAY_GAMMA = 2.4
_HLG_SYSTEM_GAMMA = 1.2
_STEPS = 2048  # of each table
_FULL_RANGE = 2  # FFmpeg's number for it

_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)  # BT.2020's shares of red, green and blue
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_BT709_PRIMARIES = 1  # in ITU-T H.273


class _Tables(NamedTuple):
    light: Floats
    """From a channel's signal, in 0..1, to its light."""
    gain: Floats
    """From the square root of a pixel's luminance to what its light is multiplied by."""
    byte: Pixels
    """From the square root of the light, as a share of the peak, to the output."""


def tone_mapped(frame: Any, is_hlg: bool) -> Pixels:
    """(H,W,3) RGB, from a frame of PyAV's in the format yuv420p10le."""
    luma, blue, red = (
        np.frombuffer(plane, "<u2").reshape(-1, abs(plane.line_size) // 2) for plane in frame.planes
    )
    is_full = frame.color_range == _FULL_RANGE
    black, luma_span, chroma_span = (0, 1023, 1023) if is_full else (64, 876, 896)
    is_bt709 = frame.color_primaries == _BT709_PRIMARIES
    gamut = np.eye(3, dtype=np.float32) if is_bt709 else _BT2020_TO_BT709
    pixels, tables = np.empty((frame.height, frame.width, 3), np.uint8), _tables(is_hlg)
    _convert(
        luma, blue, red, black, luma_span, chroma_span,
        tables.light, tables.gain, gamut, tables.byte, pixels,
    )  # fmt: skip
    return pixels


@cache
def _tables(is_hlg: bool) -> _Tables:
    ramp = np.linspace(0, 1, _STEPS)
    if is_hlg:
        light, gain = _hlg_scene_light(ramp), (ramp**2) ** (_HLG_SYSTEM_GAMMA - 1)
    else:
        light, gain = _pq_luminance(ramp) / _REFERENCE_WHITE / _PEAK, np.ones(_STEPS)
    byte = np.rint(255 * _compressed(_PEAK * ramp**2) ** (1 / _DISPLAY_GAMMA))
    return _Tables(light.astype(np.float32), gain.astype(np.float32), byte.astype(np.uint8))


def _pq_luminance(signal: Floats) -> Floats:
    """In cd/m². The constants have the standard's names."""
    m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
    power = signal ** (1 / m2)
    luminance: Floats = 10_000 * (np.maximum(power - c1, 0) / (c2 - c3 * power)) ** (1 / m1)
    return luminance


def _hlg_scene_light(signal: Floats) -> Floats:
    """In 0..1. The constants have the standard's names."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12)


def _compressed(light: Floats) -> Floats:
    """Into 0..1. Above the knee, Reinhard's curve brings the peak down to 1."""
    over, peak = np.maximum(light - _KNEE, 0) / (1 - _KNEE), (_PEAK - _KNEE) / (1 - _KNEE)
    shoulder: Floats = (1 - _KNEE) * over * (1 + over / peak**2) / (1 + over)
    return np.minimum(light, _KNEE) + shoulder


@long_kernel
def _convert(
    luma: NDArray[np.uint16],
    blue: NDArray[np.uint16],
    red: NDArray[np.uint16],
    black: int,
    luma_span: int,
    chroma_span: int,
    light: Floats,
    gain: Floats,
    gamut: Floats,
    byte: Pixels,
    pixels: Pixels,
) -> None:
    """Each step runs over a whole row, so that its arithmetic can use vector instructions."""
    single, width = np.float32, pixels.shape[1]
    zero, one, half, last = single(0), single(1), single(0.5), single(_STEPS - 1)
    luma_scale, chroma_scale = single(last / luma_span), single(last / chroma_span)
    red_share, green_share, blue_share = _LUMA[0], _LUMA[1], _LUMA[2]
    chroma = np.empty((3, width), np.float32)  # what each channel adds to the luma
    linear, gains = np.empty((3, width), np.float32), np.empty(width, np.float32)
    index = np.empty(width, np.int32)
    for y in range(pixels.shape[0]):
        if y % 2 == 0:
            for x in range(width):
                to_red = single(red[y // 2, x // 2] - 512) * chroma_scale * 2 * (one - red_share)
                to_blue = single(blue[y // 2, x // 2] - 512) * chroma_scale * 2 * (one - blue_share)
                chroma[0, x], chroma[2, x] = to_red, to_blue
                chroma[1, x] = -(red_share * to_red + blue_share * to_blue) / green_share
        for channel in range(3):
            for x in range(width):
                signal = (single(luma[y, x]) - single(black)) * luma_scale + chroma[channel, x]
                index[x] = np.int32(min(max(signal, zero), last) + half)
            for x in range(width):
                linear[channel, x] = light[np.uint32(index[x])]
        for x in range(width):
            luminance = (
                red_share * linear[0, x] + green_share * linear[1, x] + blue_share * linear[2, x]
            )
            index[x] = np.int32(np.sqrt(min(luminance, one)) * last + half)
        for x in range(width):
            gains[x] = gain[np.uint32(index[x])]
        for channel in range(3):
            of_red, of_green, of_blue = gamut[channel, 0], gamut[channel, 1], gamut[channel, 2]
            for x in range(width):
                mixed = of_red * linear[0, x] + of_green * linear[1, x] + of_blue * linear[2, x]
                index[x] = np.int32(np.sqrt(min(max(mixed * gains[x], zero), one)) * last + half)
            for x in range(width):
                pixels[y, x, channel] = byte[np.uint32(index[x])]
