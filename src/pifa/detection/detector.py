"""A small network, slid over an image pyramid, proposes squares. A verifier checks each one."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pifa.arrays import Floats, Integers, Pixels, Rows
from pifa.compiled import small_kernel
from pifa.detection.calibration import Calibration, log_odds
from pifa.detection.overlap import FURTHER_COLUMNS, SCORE, SIDE, X, Y, merge_overlaps
from pifa.detection.verifier import Verifier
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
MIN_SCORE = 0.5
"""The usual least score of a face that a search reports."""

_FEWEST_CELLS = 5  # along each side of a level: about as much as one cell looks at
_UPRIGHT_WITHIN = 25  # degrees. An aligner copes with so much, and the hint is no more exact
_LARGEST_WEIGHT = 1e3  # of a calibration: far beyond any that is fitted
_LOWEST_THRESHOLD = 0.03  # below it, most of an image's cells would be candidates
# One product is several times as quick as the steps of `square_boxes`.
_SQUARE_TO_BOX = square_boxes(centres=np.eye(3, 2), sides=np.array([0.0, 0, 1]))


@dataclass(eq=False, slots=True)
class Candidates:
    """Likely faces, best first. Indexing picks some of them."""

    boxes: Floats
    """(n,4): squares with the centre and the longer side of the landmarks' box."""
    scores: Floats
    """(n,)"""
    hints: dict[str, Floats]
    """The further outputs of `outputs.DETECTOR_OUTPUTS` that the detector gives, as (n,...)."""

    @property
    def rolls(self) -> Floats | None:
        """(n,) degrees to start aligning from, or None if all the faces may start upright."""
        # On so few numbers, plain Python is many times as fast as NumPy.
        hints = self.hints["roll"].tolist() if "roll" in self.hints else []
        rolls = [math.degrees(math.atan2(sine, cosine)) for cosine, sine in hints]
        rolls = [roll if abs(roll) > _UPRIGHT_WITHIN else 0.0 for roll in rolls]
        return np.array(rolls) if any(rolls) else None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, some: Rows) -> "Candidates":
        hints = {name: values[some] for name, values in self.hints.items()}
        return Candidates(self.boxes[some], self.scores[some], hints)


@dataclass(frozen=True)
class Detector:
    """Finds candidates for faces, and scores them once they have been aligned."""

    network: Network
    threshold: float
    """A proposal's least score at `MIN_SCORE`. It is low, as each one is checked again."""
    calibration: Calibration = field(default_factory=Calibration)
    """It is fitted to the model's aligner."""
    outputs: Outputs = ALL_OUTPUTS
    verifier: Verifier | None = None

    def __call__(
        self, picture: Picture, min_face: float, min_score: float = MIN_SCORE
    ) -> Candidates:
        """The candidates of `min_face` pixels and more that may reach `min_score`."""
        scale = SMALLEST_SIDE / (SIDE_PER_FACE * min_face)
        if picture.area * scale**2 > MAX_PIXELS:
            raise OptionError(f"min_face {min_face:g} would enlarge it past {MAX_PIXELS:,} pixels")
        squares, columns = self._proposals(picture, scale, min_score), self.outputs.columns
        if self.verifier and len(squares):
            squares = self.verifier(picture, squares, self.outputs)
            is_hopeful = squares[:, SCORE] >= self.calibration.least_detector_score(min_score)
            squares = _merged(squares[is_hopeful])
        values = squares[:, FURTHER_COLUMNS:]
        return Candidates(
            boxes=squares[:, X : SIDE + 1] @ _SQUARE_TO_BOX,
            scores=squares[:, SCORE],
            hints={name: values[:, columns[name]] for name in columns if name not in BOX_AND_SCORE},
        )

    def _proposals(self, picture: Picture, scale: float, min_score: float) -> Floats:
        least_logit, columns = self._least_logit(min_score), self.outputs.columns
        score, offset, log_side = int(columns["score"]), columns["offset"], int(columns["log_side"])
        tables: list[Floats] = [np.empty((0, FURTHER_COLUMNS + self.outputs.length))]
        for level, level_scale in octaves(picture, scale, until=2 * SMALLEST_SIDE):
            (cells,) = self.network(_pad(level))
            tables.append(_squares(cells, least_logit, level_scale, score, offset, log_side))
        return _merged(np.concatenate(tables))

    def _least_logit(self, min_score: float) -> float:
        """Under `MIN_SCORE`, the threshold falls by as much as the bar that it must lead to."""
        lowering = min(log_odds(min_score) - log_odds(MIN_SCORE), 0) / self.calibration.detector
        lowest = log_odds(min(self.threshold, _LOWEST_THRESHOLD))
        return max(log_odds(self.threshold) + lowering, lowest)

    def for_new_aligner(self, threshold: float) -> "Detector":
        """The same networks, with a strict calibration that suits an aligner of unknown scores."""
        return replace(self, threshold=threshold, calibration=Calibration())

    def with_threads(self, threads: int) -> "Detector":
        verifier = self.verifier and self.verifier.with_threads(threads)
        return replace(self, network=self.network.with_threads(threads), verifier=verifier)

    def to_card(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "calibration": self.calibration._asdict(),
            "outputs": self.outputs.to_card(),
        } | ({"verifier": self.verifier.to_card()} if self.verifier else {})

    def graphs(self) -> dict[str, bytes]:
        """By their names in a model's file."""
        verifier = {"verifier": self.verifier.network.graph} if self.verifier else {}
        return {"detector": self.network.graph} | verifier

    @classmethod
    def from_card(cls, entry: dict[str, Any], graphs: dict[str, bytes], threads: int) -> "Detector":
        """Raises a ValueError unless the card's entry and the file's graphs are a detector's."""
        network, verifier = Network(graphs["detector"], threads), None
        outputs = Outputs.from_card(DETECTOR_OUTPUTS, entry["outputs"])
        if not all(name in outputs for name in BOX_AND_SCORE):
            raise ValueError("the detector does not give a box and a score")
        network.check(_FEWEST_CELLS * STRIDE, (_FEWEST_CELLS, _FEWEST_CELLS, outputs.length))
        if not 0 < (threshold := float(entry["threshold"])) < 1:
            raise ValueError(f"the detector's threshold, {threshold}, is not between 0 and 1")
        calibration = Calibration(*(float(entry["calibration"][n]) for n in Calibration._fields))
        if not (np.abs(calibration).max() < _LARGEST_WEIGHT and calibration.detector > 0):
            raise ValueError("the detector's calibration is out of range")
        if stated := entry.get("verifier"):
            verifier = Verifier.from_card(Network(graphs["verifier"], threads), stated, outputs)
        return cls(network, threshold, calibration, outputs, verifier)


def _merged(squares: Floats) -> Floats:
    # NumPy's sorting and indexing would each give up the GIL.
    scores = squares[:, SCORE].tolist()
    best_first = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
    return _merged_in_order(squares, np.array(best_first, np.int64))


@small_kernel
def _merged_in_order(squares: Floats, order: Integers) -> Floats:
    ordered = np.empty(squares.shape)
    for row in range(len(order)):
        for column in range(squares.shape[1]):
            ordered[row, column] = squares[order[row], column]
    return merge_overlaps(ordered)


@small_kernel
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


@small_kernel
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
