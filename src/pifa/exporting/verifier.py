"""`detection.verifier` in a graph."""

import torch
from torch import Tensor

from pifa.detection import verifier
from pifa.detection.overlap import SCORE, SIDE, X, Y
from pifa.detection.verifier import CELLS_PER_SIDE, PROPOSAL_WEIGHT, Verifier
from pifa.exporting.crops import FlatImage, standard_crop
from pifa.exporting.tracing import Form, Step, count_of, either, repeat, run_network
from pifa.outputs import Outputs
from pifa.training.networks.windows import Windows


def verified(stage: Verifier, image: FlatImage, squares: Tensor, outputs: Outputs) -> Tensor:
    """A table of squares, with their places, scores and further columns put right."""

    def look(centre: Tensor, side: Tensor, roll: Tensor, mirrored: bool = False) -> Tensor:
        window = Windows.square(centre[None], stage.zoom * side, roll)
        crop = standard_crop(image, window, stage.size)
        form = Form(torch.float32, (1, 1, 1, outputs.length))
        return run_network(stage.network, crop.flip(2) if mirrored else crop, [form])[0].flatten()

    def named(cell: Tensor) -> dict[str, Tensor]:
        return {name: cell[torch.tensor(own.ravel())] for name, own in outputs.columns.items()}

    def verify(index: Tensor, _: tuple[()]) -> Step[tuple[()], Tensor]:
        square = squares.index_select(0, index[None])[0]
        centre, side = square[X : Y + 1], square[SIDE, None]
        values = named(cell := look(centre, side, roll=torch.zeros(1)))
        centre = centre + values["offset"] * side / CELLS_PER_SIDE
        side, roll = side * values["log_side"].exp(), values["roll"][1:].atan2(values["roll"][:1])
        first, odds_against = values["score"], 1 / (verifier._SUREST * square[SCORE]) - 1
        logit, (low, high) = first - PROPOSAL_WEIGHT * odds_against.log(), verifier._DOUBTFUL
        second = either(
            (low < logit) & (logit < high),
            lambda place: named(look(*place[:3], mirrored=True))["score"],
            lambda place: place[3],
            (centre, side, roll, first),
        )
        score = (logit + (second - first) / 2).sigmoid()
        return Step((), torch.tensor(True), torch.cat([centre, side, score, cell]))

    return repeat(verify, (), most=count_of(squares))[1]
