"""A small convolutional network, slid over an image pyramid."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pifa.arrays import Floats, Integers, Pixels, Rows
from pifa.compiled import kernel
from pifa.detection.overlap import FURTHER_COLUMNS, SCORE, SIDE, X, Y, merge_overlaps
from pifa.errors import OptionError
from pifa.geometry.windows import square_boxes
from pifa.imaging.contrast import GREY
from pifa.imaging.picture import MAX_PIXELS, Picture
from pifa.imaging.pyramid import octaves
from pifa.outputs import BOX_AND_SCORE, DETECTOR_OUTPUTS, Outputs
from pifa.storage.network import Network

STRIDE = 8
"""Pixels of a level from one of the network's cells to the next."""
SMALLEST_SIDE = 16
"""The landmark box of a `min_face` face on the first level. Each level covers an octave from it."""
TYPICAL_SIDE = 24
"""The middle of that octave."""
SIDE_PER_FACE = 0.8
"""The landmarks' box, which starts at the brows, over the height from forehead to chin."""
ALL_OUTPUTS = Outputs(DETECTOR_OUTPUTS, DETECTOR_OUTPUTS)
"""What a newly trained detector gives."""

_FEWEST_CELLS = 5  # along each side of a level: about as much as one cell looks at
_USUAL_ROOM = 300  # how many times a small face fits into an ordinary photo


@dataclass(eq=False, slots=True)
class Candidates:
    """Likely faces, best first. Indexing picks some of them."""

    boxes: Floats
    """(n,4): squares with the centre and the longer side of the landmarks' box."""
    scores: Floats
    """(n,)"""
    hints: dict[str, Floats]
    """The further outputs of `outputs.DETECTOR_OUTPUTS` that the detector gives, as (n,...)."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, some: Rows) -> "Candidates":
        hints = {name: values[some] for name, values in self.hints.items()}
        return Candidates(self.boxes[some], self.scores[some], hints)


@dataclass(frozen=True)
class Detector:
    """Finds candidates for faces, and decides which are real once they have been aligned."""

    network: Network
    threshold: float
    """The least score of a candidate. It is low, because the aligner checks each one again."""
    least_odds: float = 7.0
    """What `confirms` asks of the detector's and the aligner's scores together."""
    least_score: float = 0.5
    """What it asks of the aligner's score alone. Both are chosen for the model's aligner."""
    outputs: Outputs = ALL_OUTPUTS

    def __call__(self, picture: Picture, min_face: float) -> Candidates:
        """The candidates of `min_face` pixels and more."""
        scale = SMALLEST_SIDE / (SIDE_PER_FACE * min_face)
        if picture.area * scale**2 > MAX_PIXELS:
            raise OptionError(f"min_face {min_face:g} would enlarge it past {MAX_PIXELS:,} pixels")
        least_logit, columns = math.log(self.threshold / (1 - self.threshold)), self.outputs.columns
        score, offset, log_side = int(columns["score"]), columns["offset"], int(columns["log_side"])
        tables: list[Floats] = [np.empty((0, FURTHER_COLUMNS + self.outputs.length))]
        for level, level_scale in octaves(picture, scale, until=2 * SMALLEST_SIDE):
            (cells,) = self.network(_pad(level))
            tables.append(_squares(cells, least_logit, level_scale, score, offset, log_side))
        fired = np.concatenate(tables)
        squares = merge_overlaps(fired[(-fired[:, SCORE]).argsort(kind="stable")])
        values = squares[:, FURTHER_COLUMNS:]
        return Candidates(
            boxes=square_boxes(squares[:, X : Y + 1], squares[:, SIDE]),
            scores=squares[:, SCORE],
            hints={name: values[:, columns[name]] for name in columns if name not in BOX_AND_SCORE},
        )

    def confirms(self, detector_score: float, aligner_score: float, room: float) -> bool:
        """Whether a candidate is a face. `room` is the image's area over the candidate's."""
        # The detector's odds, squared, times the aligner's odds must reach a bar. The bar rises
        # with the room for mistakes, or every large photo would hold a small false face.
        bar = self.least_odds * max(room / _USUAL_ROOM, 1) ** 2
        belief = detector_score**2 * aligner_score
        doubt = (1 - detector_score) ** 2 * (1 - aligner_score)
        return aligner_score >= self.least_score and belief >= bar * doubt

    def for_new_aligner(self, threshold: float) -> "Detector":
        """The same network, with the strict default bars that suit an aligner of unknown scores."""
        return Detector(self.network, threshold, outputs=self.outputs)

    def to_card(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "least_odds": self.least_odds,
            "least_score": self.least_score,
            "outputs": self.outputs.to_card(),
        }

    @classmethod
    def from_card(cls, network: Network, entry: dict[str, Any]) -> "Detector":
        """Raises a ValueError unless the network and the card's entry are a detector's."""
        outputs = Outputs.from_card(DETECTOR_OUTPUTS, entry["outputs"])
        if not all(name in outputs for name in BOX_AND_SCORE):
            raise ValueError("the detector does not give a box and a score")
        network.check(_FEWEST_CELLS * STRIDE, (_FEWEST_CELLS, _FEWEST_CELLS, outputs.length))
        numbers = {name: float(value) for name, value in entry.items() if name != "outputs"}
        if not 0 < (threshold := numbers["threshold"]) < 1:
            raise ValueError(f"the detector's threshold, {threshold}, is not between 0 and 1")
        return cls(network, outputs=outputs, **numbers)


@kernel
def _pad(level: Pixels) -> Pixels:
    """The level as a batch of one, filled up with grey to whole cells."""
    height, width = level.shape[:2]
    rows = max(math.ceil(height / STRIDE), _FEWEST_CELLS)
    columns = max(math.ceil(width / STRIDE), _FEWEST_CELLS)
    padded = np.empty((1, STRIDE * rows, STRIDE * columns, 3), np.uint8)
    source, target = level.reshape(height, -1), padded.reshape(STRIDE * rows, -1)
    target.fill(GREY)
    for row in range(height):
        source_row, target_row = source[row], target[row]
        for at in range(len(source_row)):
            target_row[at] = source_row[at]
    return padded


@kernel
def _squares(
    cells: Floats, least_logit: float, scale: float, score: int, offset: Integers, log_side: int
) -> Floats:
    """A table of squares in the full image, for the (h,w,C) cells that score high enough.

    The last three arguments are those outputs' columns. Each row ends with its cell's C values.
    """
    height, width, channels = cells.shape
    squares, count = np.empty((height * width, FURTHER_COLUMNS + channels)), 0
    for y in range(height):
        for x in range(width):
            if cells[y, x, score] >= least_logit:
                # The halves lead from a cell's corner to its centre, and back to pixel centres.
                squares[count, X] = STRIDE * (x + 0.5 + cells[y, x, offset[0]]) / scale - 0.5
                squares[count, Y] = STRIDE * (y + 0.5 + cells[y, x, offset[1]]) / scale - 0.5
                squares[count, SIDE] = TYPICAL_SIDE * math.exp(cells[y, x, log_side]) / scale
                squares[count, SCORE] = 1 / (1 + math.exp(-cells[y, x, score]))
                for channel in range(channels):
                    squares[count, FURTHER_COLUMNS + channel] = cells[y, x, channel]
                count += 1
    return squares[:count]
