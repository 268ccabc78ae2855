"""A small convolutional network, slid over an image pyramid."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.compiled import kernel
from pifa.detection.overlap import merge_overlaps
from pifa.errors import OptionError
from pifa.geometry.windows import square_boxes
from pifa.imaging.contrast import GREY
from pifa.imaging.picture import MAX_PIXELS, Picture
from pifa.imaging.pyramid import octaves
from pifa.storage.network import Network

STRIDE = 8
"""Pixels of a level from one of the network's cells to the next."""
SMALLEST_SIDE = 16
"""The landmark box of a `min_face` face on the first level. Each level covers an octave from it."""
TYPICAL_SIDE = 24
SIDE_PER_FACE = 0.8
"""The landmarks' box, which starts at the brows, over the height from forehead to chin."""

# A cell's values: a logit; cells to the face's centre; log(side / TYPICAL_SIDE); yaw / 90.
LOGIT, TO_X, TO_Y, LOG_SIDE, YAW = range(5)
CHANNELS = 5

_USUAL_ROOM = 300  # how many times a small face fits into an ordinary photo


class Candidates(NamedTuple):
    """Likely faces, best first."""

    boxes: Floats
    """(n,4): squares with the centre and the longer side of the landmarks' box."""
    yaws: Floats
    """(n,) degrees: the rough view, which `pifa.face.view_name` names."""
    scores: Floats
    """(n,)"""


@dataclass(frozen=True)
class Detector:
    network: Network
    threshold: float
    """Low: the aligner checks each candidate again."""
    least_odds: float = 7.0
    least_score: float = 0.5
    """What `confirms` asks of both scores, and of the aligner's. They suit the aligner at hand."""

    def __call__(self, picture: Picture, min_face: float) -> Candidates:
        scale = SMALLEST_SIDE / (SIDE_PER_FACE * min_face)
        if picture.pixels.size / 3 * scale**2 > MAX_PIXELS:
            raise OptionError(f"min_face {min_face:g} would enlarge it past {MAX_PIXELS:,} pixels")
        least = math.log(self.threshold / (1 - self.threshold))
        found = [
            _decode(self.network(_pad(level))[0], least, level_scale)
            for level, level_scale in octaves(picture, scale, until=2 * SMALLEST_SIDE)
        ]
        fired = sorted((row for own in found for row in own.tolist()), key=lambda row: -row[-1])
        rows = merge_overlaps(np.array(fired).reshape(-1, 5))
        return Candidates(square_boxes(rows[:, :2], rows[:, 2]), rows[:, 3], rows[:, 4])

    def confirms(self, found: float, aligned: float, room: float) -> bool:
        """Whether a candidate is a face. `room` is the image's area over the candidate's."""
        # The detector's odds, squared, times the aligner's must reach the bar. It rises with the
        # number of places to err in, or every large photo would hold a small false face.
        bar = self.least_odds * max(room / _USUAL_ROOM, 1) ** 2
        doubt = (1 - found) ** 2 * (1 - aligned)
        return aligned >= self.least_score and found**2 * aligned >= bar * doubt

    def check(self) -> None:
        """Raise a ValueError unless the network and the threshold are a detector's."""
        if not 0 < self.threshold < 1:
            raise ValueError(f"the detector's threshold, {self.threshold}, is not between 0 and 1")
        self.network.check(5 * STRIDE, (5, 5, CHANNELS))


@kernel
def _pad(level: Pixels) -> Pixels:
    """A batch of one, in whole cells, and no smaller than what a cell looks at."""
    height, width = level.shape[:2]
    rows, columns = max(math.ceil(height / STRIDE), 5), max(math.ceil(width / STRIDE), 5)
    padded = np.empty((1, STRIDE * rows, STRIDE * columns, 3), np.uint8)
    source, target = level.reshape(height, -1), padded.reshape(STRIDE * rows, -1)
    target.fill(GREY)
    for row in range(height):
        own, longer = source[row], target[row]
        for at in range(len(own)):
            longer[at] = own[at]
    return padded


@kernel
def _decode(cells: Floats, least_logit: float, scale: float) -> Floats:
    """Rows of x, y, side, yaw and score, in the full image, for the cells that fire."""
    rows = np.empty((cells.shape[0] * cells.shape[1], 5))
    count = 0
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            if cells[y, x, LOGIT] >= least_logit:
                rows[count, 0] = STRIDE * (x + 0.5 + cells[y, x, TO_X]) / scale - 0.5
                rows[count, 1] = STRIDE * (y + 0.5 + cells[y, x, TO_Y]) / scale - 0.5
                rows[count, 2] = TYPICAL_SIDE * math.exp(cells[y, x, LOG_SIDE]) / scale
                rows[count, 3] = 90 * cells[y, x, YAW]
                rows[count, 4] = 1 / (1 + math.exp(-cells[y, x, LOGIT]))
                count += 1
    return rows[:count]
