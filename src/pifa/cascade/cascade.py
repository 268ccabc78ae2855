"""The cascade's one loop (PIFA, section 3.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pifa.alignment import Alignment
from pifa.arrays import Floats, Integers, Rows
from pifa.cascade.regressor import Estimate, Prediction, Regressor
from pifa.compiled import small_kernel
from pifa.detection.detector import Candidates
from pifa.geometry.pose import direction, project
from pifa.geometry.shape_model import ShapeModel, built_in_part
from pifa.geometry.state import FaceState
from pifa.geometry.windows import extent
from pifa.imaging.picture import Picture

HOPELESS_SCORE = 0.02
"""A candidate that a layer scores lower is not worth the next layer's time."""
_SURE_SCORE = 0.95  # in a video, the last layer's answer stands alone if it scores higher

# A later layer sees a crop that the earlier one centred on whatever looked most like a face, so it
# overrates non-faces. Its score is therefore capped by a line through the earlier layer's.
_SCORE_CAP_OFFSET, _SCORE_CAP_SLOPE = 0.3, 1.6

# Linear and fern regressors only add to the shape, so over a video their errors would pile up.
# Each frame therefore starts from this share of the last one's coefficients.
_SHAPE_CARRIED_OVER = 0.5

_LEAST_DOUBT = 1e-9  # keeps two looks that both score 1 from dividing by zero


@dataclass(frozen=True)
class Cascade:
    """Regressors that each look at the image through the estimate that the one before has left."""

    shape_model: ShapeModel
    regressors: tuple[Regressor, ...]
    start_rotation: Floats = field(default_factory=lambda: np.eye(3))
    """The training faces' mean rotation. Networks start frontal."""

    def start(self, boxes: Floats, rolls: Floats | None = None) -> Estimate:
        """The mean face, with the centre and the longer side of each of (n,4) boxes.

        `rolls` (n,) turn each face about its box's centre, in degrees. All points count as visible.
        """
        model = self.shape_model
        rolls = np.zeros(len(boxes)) if rolls is None else np.ascontiguousarray(rolls, np.float64)
        axes, translation = _fill_boxes(
            boxes, rolls, self.start_rotation, model.mean, model.tracked
        )
        coefficients = np.empty((len(boxes), model.modes))
        coefficients.fill(0)  # `np.zeros` would give up the GIL
        estimate = Estimate.nearest(model, axes, translation, coefficients)
        estimate.facing.fill(1)
        return estimate

    def align(self, picture: Picture, boxes: Floats) -> Alignment:
        """One face for each of (n,4) boxes."""
        alignment, _ = self._run(self.regressors, picture, self.start(boxes))
        return alignment

    def align_candidates(
        self, picture: Picture, candidates: Candidates
    ) -> tuple[Alignment, list[int]]:
        """The faces of the candidates that no layer finds hopeless, and which those are."""
        start = self.start(candidates.boxes, candidates.rolls)
        return self._run(self.regressors, picture, start, HOPELESS_SCORE)

    def follow(self, picture: Picture, state: FaceState) -> Alignment:
        """The faces that an earlier frame of a video left in this state."""
        last = self.regressors[-1]
        # A layer that can look twice copes with a frame's movement, and needs no earlier layers.
        if last.reach is not None:
            alignment, _ = self._run([last], picture, Estimate.of(self.shape_model, state))
            if min(alignment.scores.tolist()) > _SURE_SCORE:
                return alignment
        state = state.with_shape(_SHAPE_CARRIED_OVER * state.coefficients)
        alignment, _ = self._run(self.regressors, picture, Estimate.of(self.shape_model, state))
        return alignment

    def _run(
        self,
        regressors: Sequence[Regressor],
        picture: Picture,
        estimate: Estimate,
        give_up_below: float = 0.0,
    ) -> tuple[Alignment, list[int]]:
        """The last regressor's alignment of the faces that were kept, and which those are."""
        kept, earlier_scores = list(range(len(estimate.points))), None
        for regressor in regressors:
            prediction = regressor(picture, estimate)
            if give_up_below and min(prediction.scores.tolist()) < give_up_below:
                scores = prediction.scores.tolist()
                places = [i for i, score in enumerate(scores) if score >= give_up_below]
                kept, hopeful = [kept[i] for i in places], _rows(places)
                prediction, estimate = prediction[hopeful], estimate[hopeful]
                if not kept:
                    break
                if earlier_scores is not None:
                    earlier_scores = earlier_scores[hopeful]

            before, estimate = estimate, prediction.estimate(self.shape_model)
            if regressor.reach is not None:
                far = _moved_far(before.points, estimate.points, regressor.reach)
                if len(far):
                    # Such a face lay off its crop's centre, as after a loose box. Now it does not.
                    start = estimate[_rows(far.tolist())]
                    prediction.axes = estimate.state.axes  # the true ones, which it starts from
                    _blend_in(prediction, far, regressor(picture, start))
                    estimate = prediction.estimate(self.shape_model)
            if earlier_scores is not None:
                _cap_scores(prediction.scores, earlier_scores)
            earlier_scores = prediction.scores
        return Alignment(estimate.state, prediction.scores, prediction.details), kept


def _rows(places: list[int]) -> Rows:
    """Rising places as a slice, if they can be. An index is slower, and gives up the GIL."""
    first, last = (places[0], places[-1]) if places else (0, -1)
    return slice(first, last + 1) if last + 1 - first == len(places) else np.array(places)


def _blend_in(first: Prediction, faces: Integers, second: Prediction) -> None:
    """Average a second look at some faces into the first. The surer look counts for more."""
    first_doubts = 1 + _LEAST_DOUBT - first.scores[faces]
    shares = first_doubts / (first_doubts + (1 + _LEAST_DOUBT - second.scores))
    for old, new in [
        (first.axes, second.axes),
        (first.translation, second.translation),
        (first.coefficients, second.coefficients),
        (first.scores, second.scores),
        *[(first.details[name], second.details[name]) for name in first.details],
    ]:
        _blend_rows(old.reshape(len(old), -1), faces, new.reshape(len(new), -1), shares)


@small_kernel
def _blend_rows(old: Floats, rows: Integers, new: Floats, shares: Floats) -> None:
    """Move these rows of `old` by their shares of the way to `new`, in place."""
    for i in range(len(rows)):
        for column in range(old.shape[1]):
            old[rows[i], column] += shares[i] * (new[i, column] - old[rows[i], column])


@small_kernel
def _cap_scores(scores: Floats, earlier_scores: Floats) -> None:
    for face in range(len(scores)):
        cap = _SCORE_CAP_OFFSET + _SCORE_CAP_SLOPE * earlier_scores[face]
        if scores[face] > cap:
            scores[face] = cap


@small_kernel
def _moved_far(before: Floats, after: Floats, reach: float) -> Integers:
    """The faces of (n,T,2) points whose shift and growth add up to over `reach` of their side."""
    far, count = np.empty(len(before), np.int64), 0
    for face in range(len(before)):
        old_left, old_top, old_right, old_bottom = extent(built_in_part(before[face]), 1.0, 0.0)
        left, top, right, bottom = extent(built_in_part(after[face]), 1.0, 0.0)
        across = (left + right - old_left - old_right) / 2
        down = (top + bottom - old_top - old_bottom) / 2
        side = max(right - left, bottom - top)
        growth = abs(side - max(old_right - old_left, old_bottom - old_top))
        if math.hypot(across, down) + growth > reach * side:
            far[count] = face
            count += 1
    return far[:count]


@small_kernel
def _fill_boxes(
    boxes: Floats, rolls: Floats, rotation: Floats, mean: Floats, tracked: int
) -> tuple[Floats, Floats]:
    """The axes and the translation with which the mean face fills each box, and is then rolled."""
    origin, unit_face = np.empty(2), np.empty((tracked, 2))
    origin[0] = origin[1] = 0
    project(1.0, rotation, origin, mean, unit_face)
    left, top, right, bottom = extent(built_in_part(unit_face), 1.0, 0.0)
    axes, translations = np.empty((len(boxes), 2, 3)), np.empty((len(boxes), 2))
    for face in range(len(boxes)):
        x0, y0, x1, y1 = boxes[face, 0], boxes[face, 1], boxes[face, 2], boxes[face, 3]
        scale = max(x1 - x0, y1 - y0) / max(right - left, bottom - top)
        cos, sin = direction(rolls[face])
        a, b = scale * cos, scale * sin
        translations[face, 0] = (x0 + x1 - a * (left + right) + b * (top + bottom)) / 2
        translations[face, 1] = (y0 + y1 - b * (left + right) - a * (top + bottom)) / 2
        for axis in range(3):
            axes[face, 0, axis] = a * rotation[0, axis] - b * rotation[1, axis]
            axes[face, 1, axis] = b * rotation[0, axis] + a * rotation[1, axis]
    return axes, translations
