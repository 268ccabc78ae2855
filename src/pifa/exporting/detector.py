"""The first graph: `detection.detector`, from an image to its candidates."""

import torch
from torch import Tensor, nn

from pifa.aligner import SMALLEST_MIN_FACE
from pifa.detection import detector
from pifa.detection.detector import SIDE_PER_FACE, SMALLEST_SIDE, STRIDE, TYPICAL_SIDE, Detector
from pifa.detection.overlap import FURTHER_COLUMNS, SCORE, SIDE, X, Y
from pifa.exporting.crops import FlatImage
from pifa.exporting.overlap import merge_overlaps
from pifa.exporting.pyramid import LEVEL, MOST_OCTAVES, first_level, halved, shorter_side
from pifa.exporting.tracing import (
    ANY_SIZE,
    Form,
    Step,
    operator,
    repeat,
    rows_where,
    run_network,
    sizes_of,
    when,
    with_shape,
)
from pifa.exporting.verifier import verified
from pifa.imaging.contrast import GREY
from pifa.training.networks.layer_network import Columns

HINTS = "score", "yaw", "sureness"
"""The columns of what the aligner is told of each candidate. The sureness is that of the roll."""

_Search = tuple[Tensor, Tensor, Tensor]  # a level, its scale, and the squares so far


class DetectorGraph(nn.Module):
    def __init__(self, stored: Detector, min_score: float) -> None:
        super().__init__()
        self.stored, self.columns = stored, Columns(stored.outputs)
        self.least_logit = stored._least_logit(min_score)
        self.least_score = stored.calibration.least_detector_score(min_score)

    def forward(self, image: Tensor, min_face: Tensor) -> dict[str, Tensor]:
        min_face = min_face.where(min_face > SMALLEST_MIN_FACE, SMALLEST_MIN_FACE)
        scale = torch.div(torch.tensor(SMALLEST_SIDE / SIDE_PER_FACE), min_face)
        rgb = with_shape(image[..., :3], LEVEL.shape)

        def search(_: Tensor, state: _Search) -> Step[_Search, tuple[()]]:
            level, scale, squares = state
            squares = torch.cat([squares, self._squares(level, scale)])
            go_on = shorter_side(level) > 2 * SMALLEST_SIDE
            return Step((when(go_on, halved, level), scale / 2, squares), go_on, ())

        width = FURTHER_COLUMNS + self.stored.outputs.length
        none = with_shape(torch.zeros(0, width), (ANY_SIZE, width))
        (_, _, fired), _ = repeat(search, (first_level(rgb, scale), scale, none), MOST_OCTAVES)
        squares = merge_overlaps(fired)
        if stage := self.stored.verifier:
            squares = verified(stage, FlatImage.of(image), squares, self.stored.outputs)
            squares = merge_overlaps(rows_where(squares, squares[:, SCORE] >= self.least_score))
        return self._candidates(squares)

    def _squares(self, level: Tensor, scale: Tensor) -> Tensor:
        """A table of squares in the full image, for the level's cells that score high enough."""
        sizes = sizes_of(level)[:2]
        counts = (sizes.float() / STRIDE).ceil().clamp(min=detector._FEWEST_CELLS)
        margins = torch.cat([torch.zeros(2, dtype=torch.int64), STRIDE * counts.long() - sizes])
        grey, axes = torch.tensor(GREY, dtype=torch.uint8), torch.tensor([0, 1])
        padded = operator("Pad", [level, margins, grey, axes], LEVEL)
        length = self.stored.outputs.length
        form = Form(torch.float32, (1, ANY_SIZE, ANY_SIZE, length))
        cells = run_network(self.stored.network, padded[None], [form])[0].squeeze(0)

        fires = cells[..., int(self.stored.outputs.columns["score"])] >= self.least_logit
        places = fires.nonzero()
        chosen = operator("GatherND", [cells, places], Form(torch.float32, (ANY_SIZE, length)))
        values = self.columns(chosen)
        # The halves lead from a cell's corner to its centre, and back to pixel centres.
        centres = STRIDE * (places[:, torch.tensor([1, 0])] + 0.5 + values["offset"]) / scale - 0.5
        sides, scores = TYPICAL_SIDE * values["log_side"].exp() / scale, values["score"].sigmoid()
        return torch.cat([centres, sides[:, None], scores[:, None], chosen], 1)

    def _candidates(self, squares: Tensor) -> dict[str, Tensor]:
        centres, halves = squares[:, X : Y + 1], squares[:, SIDE, None] / 2
        scores, values = squares[:, SCORE], self.columns(squares[:, FURTHER_COLUMNS:])
        rolls, sureness = torch.zeros_like(scores), torch.ones_like(scores)
        if "roll" in values:
            cosines, sines = values["roll"][:, 0], values["roll"][:, 1]
            rolls, sureness = torch.atan2(sines, cosines).rad2deg(), torch.hypot(cosines, sines)
        yaws = values.get("yaw", torch.zeros_like(scores))
        hints = {"score": scores, "yaw": yaws, "sureness": sureness}
        return {
            "boxes": torch.cat([centres - halves, centres + halves], 1),
            "rolls": rolls * (rolls.abs() > detector._UPRIGHT_WITHIN),
            "scores": scores,
            "hints": torch.stack([hints[name] for name in HINTS], 1),
        }
