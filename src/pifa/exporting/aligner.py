"""The second graph: `sightings`, from an image and boxes to faces."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pifa import sightings
from pifa.cascade.cascade import HOPELESS_SCORE
from pifa.cascade.network import NetworkRegressor
from pifa.exporting.calibration import calibrated_score, company_of
from pifa.exporting.cascade import Cascade
from pifa.exporting.crops import FlatImage
from pifa.exporting.detector import HINTS
from pifa.exporting.faces import FaceBuilder
from pifa.exporting.layers import Values
from pifa.exporting.overlap import distinct_faces, square_of_face
from pifa.exporting.tracing import Step, count_of, count_up_to, either, repeat
from pifa.face_mesh.topology import MESH
from pifa.model import Model
from pifa.outputs import DEGREES_PER_YAW, STATE_AND_SCORE
from pifa.training.networks.device import floats
from pifa.training.networks.windows import turns

_FURTHEST = 1e8  # pixels: beyond any image, and far from the largest float
_ANY_BOX = 0.0, 0.0, 100.0, 100.0


class Candidate(NamedTuple):
    """One row of the inputs, as a batch of one. The last three fields are its hints."""

    box: Tensor
    roll: Tensor
    score: Tensor
    yaw: Tensor
    sureness: Tensor


class AlignerGraph(nn.Module):
    """With hints, the boxes are a search's candidates. Without any, each gives one face."""

    def __init__(self, model: Model, layers: list[NetworkRegressor], min_score: float) -> None:
        super().__init__()
        self.cascade = Cascade(layers, model.shape_model, model.cascade.start_rotation)
        self.builder, self.detector, self.min_score = FaceBuilder(model), model.detector, min_score

    def forward(self, image: Tensor, boxes: Tensor, rolls: Tensor, hints: Tensor) -> Values:
        flat, count, is_search = FlatImage.of(image), count_of(boxes), count_of(hints) > 0
        sides, scores = boxes[:, 2] - boxes[:, 0], hints[:, HINTS.index("score")]
        hints = torch.cat([hints, torch.zeros(1, len(HINTS))])  # a row for boxes that have none

        def judged(found: tuple[Candidate, Values]) -> Values:
            candidate, values = found
            side, quality = candidate.box[:, 2] - candidate.box[:, 0], values["score"]
            score = calibrated_score(
                self.detector.calibration,
                detector=candidate.score,
                aligner=quality.clamp(min=HOPELESS_SCORE),
                company=company_of(side, candidate.score, sides, scores),
                room=(flat.last + 1).prod() / (side * side),
            )
            is_unaligned = (quality < sightings._ALIGNED) & (score >= self.min_score)
            values = either(
                is_unaligned, lambda found: self._unaligned(found[0]), lambda found: found[1], found
            )
            return values | {"score": score}

        def one_face(index: Tensor, _: tuple[()]) -> Step[tuple[()], Values]:
            row = index[None]
            hinted = hints.index_select(0, row.where(is_search, 0)).unbind(1)
            box, roll = boxes.index_select(0, row), rolls.index_select(0, row)
            # A graph cannot raise an error. So a bad box is replaced, and its face is left out.
            size = (box[:, 2:] - box[:, :2]).amin(1)
            is_sound = (size > 0) & (box.abs().sum() + roll.abs() < _FURTHEST)
            candidate = Candidate(
                box=box.where(is_sound, torch.tensor(_ANY_BOX)),
                roll=roll.where(is_sound, 0.0),
                **dict(zip(HINTS, hinted, strict=True)),
            )
            values = self._aligned(flat, candidate, is_search)
            values = either(is_search, judged, lambda found: found[1], (candidate, values))
            is_wanted = is_sound & (~is_search | (values["score"] >= self.min_score))
            return Step((), torch.tensor(True), self._built(values, flat.last, is_wanted))

        faces: Values = repeat(one_face, (), most=count)[1]
        squares = faces.pop("square")
        chosen = either(
            is_search,
            lambda squares: distinct_faces(squares, self.min_score),
            lambda squares: count_up_to(count_of(squares)),
            squares,
        )
        faces = {name: field.index_select(0, chosen) for name, field in faces.items()}
        return faces | {"triangles": torch.tensor(np.array(MESH.triangles))}

    def _aligned(self, image: FlatImage, candidate: Candidate, is_search: Tensor) -> Values:
        """At the candidate's roll, or at another quarter turn if there surely is a face there."""
        is_unsure = candidate.sureness <= sightings._SURE_ROLL
        is_worth_turning = is_unsure & (candidate.score > sightings._WORTH_TURNING)
        turn_below = torch.where(
            is_search, is_worth_turning * sightings._SURELY_TURNED, sightings._REFUSED
        )
        rolls = [0, *sightings._OTHER_TURNS] if "roll" in self.detector.outputs else [0]

        def attempt(index: Tensor, best: Values) -> Step[Values, tuple[()]]:
            is_turned = index > 0
            roll = candidate.roll + floats(rolls).index_select(0, index[None])
            seen = self.cascade(
                image, candidate.box, roll, gives_up=is_search.logical_or(is_turned)
            )
            is_better = seen["score"] > best["score"].clamp(min=sightings._SURELY_TURNED)
            kept = either(~is_turned | is_better, itemgetter(0), itemgetter(1), (seen, best))
            return Step(kept, is_turned | (seen["score"] < turn_below), ())

        return repeat(attempt, self.cascade.blank(), most=len(rolls))[0]

    def _unaligned(self, candidate: Candidate) -> Values:
        """The mean face in its box. It has no irises and no blendshapes, so those are NaN."""
        yaw = turns((DEGREES_PER_YAW * candidate.yaw.clamp(-1, 1)).deg2rad())[0]
        rolled = torch.block_diag(turns(candidate.roll.deg2rad())[0], torch.ones(1, 1))
        # A yaw turns z towards x, and leaves y.
        order = torch.tensor([1, 2, 0])
        yawed = torch.block_diag(yaw, torch.ones(1, 1))[order][:, order]
        values = self.cascade.mean_face(candidate.box, rolled @ yawed)
        turned = self.builder.turned_by_geometry(self.builder.head_model(values))
        known = {
            "move": torch.tensor(0.0),
            "turned": turned[: self.builder.model.landmarks],
            "covered": torch.tensor(sightings._UNSEEN),
        }
        return {
            name: own if name in STATE_AND_SCORE else own + known.get(name, torch.nan)
            for name, own in values.items()
        }

    def _built(self, values: Values, last_pixel: Tensor, is_wanted: Tensor) -> Values:
        """The face, with its "square". One that is not wanted is all zero, which takes no time."""
        shapes: dict[str, torch.Size] = {}

        def build(values: Values) -> Values:
            face = self.builder(values, last_pixel)
            face["square"] = square_of_face(values, face)
            shapes.update({name: field.shape for name, field in face.items()})
            return face

        def blank(_: Values) -> Values:
            return {name: torch.zeros(shape) for name, shape in shapes.items()}

        return either(is_wanted, build, blank, values)
