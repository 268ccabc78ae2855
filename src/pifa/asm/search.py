"""The local search (MVFA, section 5, step 1). Places are in the planes' pixels."""

import math

import numpy as np

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.asm.haar import AREA, EMPTY, REACH, REGION, SPAN, add_votes, copy_region, region_corner
from pifa.compiled import kernel, long_kernel

VOTES_PER_LOGIT = 64
"""Votes are 16-bit integers, in such fractions of a logit."""
_MAX_LOGIT = 4.0  # logits are clipped here, so that no one point outweighs the others


@long_kernel
def likelihoods(
    planes: Pixels,
    places: Floats,
    searched: Flags,
    owners: Integers,
    stumps: Integers,
    bias: Floats,
) -> tuple[Floats, Floats]:
    """(T,SPAN,SPAN) log odds round each place, and (T,2) where each map starts.

    Point i's classifier is `stumps[owners[i]]`.
    """
    maps, origins = np.empty((len(places), SPAN, SPAN), np.float32), np.empty((len(places), 2))
    region, votes = np.zeros(EMPTY + AREA, np.uint8), np.empty(AREA, np.int16)
    for i in range(len(places)):
        if searched[i]:
            left = region_corner(places[i, 0], planes.shape[1])
            top = region_corner(places[i, 1], planes.shape[1])
            copy_region(planes, left, top, region)
            add_votes(region, stumps[owners[i]], votes)
            origins[i, 0], origins[i, 1], base = left + REACH, top + REACH, bias[owners[i]]
            for y in range(SPAN):
                for x in range(SPAN):
                    maps[i, y, x] = base + votes[np.uint64(y * REGION + x)] / VOTES_PER_LOGIT
    return maps, origins


@kernel
def best_places(
    maps: Floats, origins: Floats, places: Floats, searched: Flags, spread: float
) -> tuple[Floats, Floats]:
    """(T,2) likeliest places, within about `spread` of the present ones, and (T,) their chances."""
    found, chances = np.full(places.shape, np.nan), np.zeros(len(places))
    for i in range(len(places)):
        if not searched[i]:
            continue
        u = places[i, 0] - origins[i, 0]
        v = places[i, 1] - origins[i, 1]
        best = -math.inf
        column = 0
        row = 0
        for y in range(SPAN):
            for x in range(SPAN):
                value = maps[i, y, x] - ((x - u) ** 2 + (y - v) ** 2) / (2 * spread * spread)
                if value > best:
                    best, column, row = value, x, y
        # The softmax over the best pixel and its neighbours gives a place between pixels.
        total = across = down = 0.0
        for y in range(max(row - 1, 0), min(row + 2, SPAN)):
            for x in range(max(column - 1, 0), min(column + 2, SPAN)):
                weight = math.exp(min(maps[i, y, x] - maps[i, row, column], _MAX_LOGIT))
                total, across, down = total + weight, across + weight * x, down + weight * y
        found[i, 0], found[i, 1] = origins[i, 0] + across / total, origins[i, 1] + down / total
        chances[i] = 1 / (1 + math.exp(-maps[i, row, column]))
    return found, chances


@kernel
def mean_log_odds(maps: Floats, origins: Floats, places: Floats, searched: Flags) -> float:
    """How well a shape suits the image: the mean of the maps at its points."""
    # One point is counted as missed, so that a shape with few searched points is doubted.
    total, count = -_MAX_LOGIT, 1
    for i in range(len(places)):
        if searched[i]:
            x, y = places[i, 0] - origins[i, 0] + 0.5, places[i, 1] - origins[i, 1] + 0.5
            value = maps[i, int(y), int(x)] if 0 <= x < SPAN and 0 <= y < SPAN else -_MAX_LOGIT
            total, count = total + min(max(value, -_MAX_LOGIT), _MAX_LOGIT), count + 1
    return total / count
