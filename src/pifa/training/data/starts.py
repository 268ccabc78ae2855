"""Boxes to start from in training: as rough as those that detectors and people give."""

import numpy as np

from pifa.arrays import Floats
from pifa.geometry.windows import box_centres, box_sides, square_boxes

# Most starts are close and a few are far off, as are detectors' boxes and layers' estimates.
SPREADS, SPREAD_CHANCES = (0.5, 1.0, 2.0), (0.3, 0.6, 0.1)
_BOX_ERROR = 0.07  # the standard deviation of a detector's box edge, over the box's side
MAX_DEVIATIONS = 2  # a start that is further off cannot be aligned, and teaches nothing
# Most detectors' boxes also hold the forehead. So this share of the boxes grows, by a share of its
# side, and moves up by as much as half of that growth, which keeps the chin at the lower edge.
LOOSE_CHANCE, GROWTH, RISE = 0.35, (0.1, 0.5), (0, 0.5)


def draw_spreads(count: int, rng: np.random.Generator) -> Floats:
    """(count,) factors that say how rough each start is."""
    return rng.choice(SPREADS, count, p=SPREAD_CHANCES)


def bounded_normal(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Standard normal errors, without their far tails."""
    return rng.standard_normal(shape).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


def loosened(boxes: Floats, rng: np.random.Generator) -> Floats:
    """The (n,4) boxes made square, and some of them loose."""
    count, centres, sides = len(boxes), box_centres(boxes), box_sides(boxes)
    growths = sides * rng.uniform(*GROWTH, count) * (rng.random(count) < LOOSE_CHANCE)
    centres[:, 1] -= rng.uniform(*RISE, count) * growths
    return square_boxes(centres, sides + growths)


def jittered(boxes: Floats, spreads: Floats, rng: np.random.Generator) -> Floats:
    """The (n,4) boxes with each edge moved at random, by (n,) times a detector's usual error."""
    errors = _BOX_ERROR * spreads[:, None] * bounded_normal(boxes.shape, rng)
    moved: Floats = boxes + box_sides(boxes)[:, None] * errors
    return moved
