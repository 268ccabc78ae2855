"""`detection.verifier` in a graph."""

import torch
from torch import Tensor

from pifa.detection import verifier
from pifa.detection.overlap import SCORE, SIDE, X, Y
from pifa.detection.verifier import CELLS_PER_SIDE, PROPOSAL_WEIGHT, Verifier
from pifa.exporting.crops import FlatImage, standard_crop
from pifa.exporting.tracing import Form, Step, count_of, repeat, run_network
from pifa.outputs import Outputs
from pifa.training.networks.windows import Windows


def verified(stage: Verifier, image: FlatImage, squares: Tensor, outputs: Outputs) -> Tensor:
    """A table of squares, with their places, scores and further columns put right."""

    def look(index: Tensor, _: tuple[()]) -> Step[tuple[()], Tensor]:
        square = squares.index_select(0, index[None])[0]
        centre, side = square[X : Y + 1], square[SIDE]
        window = Windows(centre[None], stage.zoom * side * torch.eye(2)[None])
        crop = standard_crop(image, window, stage.size)
        form = Form(torch.float32, (1, 1, 1, outputs.length))
        cell = run_network(stage.network, crop, [form])[0].flatten()
        values = {name: cell[torch.tensor(own.ravel())] for name, own in outputs.columns.items()}
        odds_against = (1 / (verifier._SUREST * square[SCORE]) - 1) ** PROPOSAL_WEIGHT
        row = [
            centre + values["offset"] * side / CELLS_PER_SIDE,
            side * values["log_side"].exp(),
            1 / (1 + odds_against * (-values["score"]).exp()),
            cell,
        ]
        return Step((), torch.tensor(True), torch.cat(row))

    return repeat(look, (), most=count_of(squares))[1]
