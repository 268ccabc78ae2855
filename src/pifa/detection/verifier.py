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
        centres, sides = squares[:, X : Y + 1], squares[:, SIDE, None]
        windows = np.concatenate([centres, self.zoom * sides, 0 * sides], axis=1)
        batches = (windows[first : first + _BATCH] for first in range(0, len(windows), _BATCH))
        values = np.concatenate([self._look(picture, batch) for batch in batches])

        columns, verified = outputs.columns, np.empty_like(squares)
        verified[:, X : Y + 1] = centres + values[:, columns["offset"]] * sides / CELLS_PER_SIDE
        verified[:, SIDE] = squares[:, SIDE] * np.exp(values[:, int(columns["log_side"])])
        odds_against = (1 / (_SUREST * squares[:, SCORE]) - 1) ** PROPOSAL_WEIGHT
        verified[:, SCORE] = 1 / (1 + odds_against * np.exp(-values[:, int(columns["score"])]))
        verified[:, FURTHER_COLUMNS:] = values
        return verified

    def _look(self, picture: Picture, windows: Floats) -> Floats:
        crops = standard_crops(picture.pixels, picture.bgr, windows, self.size)
        return self.network(crops)[:, 0, 0]

    def with_threads(self, threads: int) -> "Verifier":
        return replace(self, network=self.network.with_threads(threads))

    def to_card(self) -> dict[str, Any]:
        return {"size": self.size, "zoom": self.zoom}

    @classmethod
    def from_card(cls, network: Network, entry: dict[str, Any], outputs: Outputs) -> "Verifier":
        """Raises a ValueError unless the network and the card's entry are a verifier's."""
        check_crop(size := int(entry["size"]), zoom := float(entry["zoom"]))
        network.check(size, (1, 1, outputs.length))
        return cls(network, size, zoom)
