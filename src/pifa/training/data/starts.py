"""Boxes to start from in training: as rough as those that detectors and people give."""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.windows import box_centres, box_sides, make_windows, square_boxes
from pifa.training.data.augment import crop_of

NON_FACE_ZOOM = 1.5
"""A non-face tile's side, over that of the box that was taken for a face."""
FAILURE = 0.125
"""The mean error, over the face's side, that earns a score of a half."""
_LOOSE = 0.35  # the share of boxes that hold more than the landmarks
_BOX_ERROR = 0.07  # the deviation of a detector's box edge, over the box's side


def draw_spreads(count: int, rng: np.random.Generator) -> Floats:
    """Most starts are close and a few far off, as detectors' boxes and layers' estimates are."""
    return rng.choice([0.5, 1.0, 2.0], count, p=[0.3, 0.6, 0.1])


def loosen(windows: Floats, zoom: float, rng: np.random.Generator) -> None:
    """Make some windows those of a box that also holds the forehead, as most detectors' do."""
    growth = rng.uniform(0.1, 0.5, (len(windows), 1)) * (rng.random((len(windows), 1)) < _LOOSE)
    upwards = windows[:, [3, 2]] * (1, -1) / zoom
    windows[:, :2] += rng.uniform(0, 0.5, growth.shape) * growth * upwards
    windows[:, 2:] *= 1 + growth


def loosened(boxes: Floats, rng: np.random.Generator) -> Floats:
    windows = make_windows(box_centres(boxes), box_sides(boxes))
    loosen(windows, 1.0, rng)
    return square_boxes(windows[:, :2], windows[:, 2])


def jittered(boxes: Floats, spreads: Floats, rng: np.random.Generator) -> Floats:
    errors = _BOX_ERROR * spreads[:, None] * rng.standard_normal(boxes.shape).clip(-2, 2)
    moved: Floats = boxes + box_sides(boxes)[:, None] * errors
    return moved


def non_face_tile(image: Pixels, centre: Floats, side: float, largest: int) -> Pixels:
    """Round a box that holds no face, in no more than `largest` pixels a side."""
    window = np.array([*centre, NON_FACE_ZOOM * side, 0])
    return crop_of(image, window, min(round(window[2]), largest))


def non_face_boxes(tiles: list[Pixels]) -> Floats:
    sides = np.array([len(tile) for tile in tiles], np.float64)
    return square_boxes(np.column_stack([sides, sides]) / 2, sides / NON_FACE_ZOOM)
