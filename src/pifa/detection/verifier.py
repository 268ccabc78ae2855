"""The detector's second stage: a closer look at each proposed square, with its surroundings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pifa.arrays import Floats
from pifa.detection.overlap import FURTHER_COLUMNS, SCORE, SIDE, X, Y
from pifa.geometry.windows import check_crop
from pifa.imaging.contrast import standard_crops
from pifa.imaging.picture import Picture
from pifa.outputs import Outputs
from pifa.storage.network import Network

CELLS_PER_SIDE = 3
"""Of a square. Its offset is in such cells, as the first stage's is in its own."""
PROPOSAL_WEIGHT = 0.5
"""Of the first stage's log odds, which are added to this one's. The two make different mistakes."""

_DOUBTFUL = -2.0, 3.0  # the log odds between which a square gets a second look
_UPRIGHT = np.array([1.0, 0.0])
_BATCH = 64  # squares for each pass, which bounds the memory
_SUREST = 1 - 1e-9  # keeps the odds finite


@dataclass(frozen=True)
class Verifier:
    """Its network gives the same outputs as the first stage's, for one cell."""

    network: Network
    size: int
    """The crop's side in pixels."""
    zoom: float
    """The crop's side, as a multiple of the square's."""

    def __call__(self, picture: Picture, squares: Floats, outputs: Outputs) -> Floats:
        """A table of squares, with their places, scores and further columns put right."""
        columns, sides = outputs.columns, squares[:, SIDE, None]
        score, log_side = int(columns["score"]), int(columns["log_side"])
        values = self._look(picture, squares, _UPRIGHT)

        verified = np.concatenate([squares[:, :FURTHER_COLUMNS], values], axis=1)
        verified[:, X : Y + 1] += values.take(columns["offset"], 1) * sides / CELLS_PER_SIDE
        verified[:, SIDE] *= np.exp(values[:, log_side])
        logits = values[:, score] - PROPOSAL_WEIGHT * np.log(1 / (_SUREST * squares[:, SCORE]) - 1)

        # Centred, set upright and mirrored, a doubtful square is another picture to the network.
        low, high = _DOUBTFUL
        if doubtful := [i for i, logit in enumerate(logits.tolist()) if low < logit < high]:
            first = values[doubtful]
            rolls = np.arctan2(first[:, columns["roll"][1]], first[:, columns["roll"][0]])
            directions = np.column_stack([np.cos(rolls), np.sin(rolls)])
            second = self._look(picture, verified[doubtful], directions, mirrored=True)
            logits[doubtful] += (second[:, score] - first[:, score]) / 2
        verified[:, SCORE] = (1 + np.tanh(logits / 2)) / 2
        return verified

    def _look(
        self, picture: Picture, squares: Floats, directions: Floats, mirrored: bool = False
    ) -> Floats:
        """`directions` are the cosine and the sine of each window's roll, or of all."""
        edges = self.zoom * squares[:, SIDE, None] * directions
        windows, values = np.concatenate([squares[:, X : Y + 1], edges], axis=1), []
        for first in range(0, len(windows), _BATCH):
            batch = windows[first : first + _BATCH]
            crops = standard_crops(picture.pixels, picture.bgr, batch, self.size)
            values.append(self.network(np.flip(crops, 2).copy() if mirrored else crops)[:, 0, 0])
        return np.concatenate(values)

    def with_threads(self, threads: int) -> "Verifier":
        return replace(self, network=self.network.with_threads(threads))

    def to_card(self) -> dict[str, Any]:
        return {"size": self.size, "zoom": self.zoom}

    @classmethod
    def from_card(cls, network: Network, entry: dict[str, Any], outputs: Outputs) -> "Verifier":
        """Raises a ValueError unless the network and the card's entry are a verifier's."""
        check_crop(size := int(entry["size"]), zoom := float(entry["zoom"]))
        if "roll" not in outputs:
            raise ValueError("the detector has a verifier, but gives no roll")
        network.check(size, (1, 1, outputs.length))
        return cls(network, size, zoom)
