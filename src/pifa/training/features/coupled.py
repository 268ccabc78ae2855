"""Train a cascade of linear or fern regressors (PIFA, Algorithm 1)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.features import FeatureRegressor
from pifa.cascade.hog import Hog
from pifa.cascade.probes import Probes
from pifa.cascade.regressor import Estimate
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import face_boxes, window_axes
from pifa.outputs import Outputs
from pifa.training.data.cutting import non_face_boxes
from pifa.training.data.faces import Faces
from pifa.training.data.starts import draw_spreads, jittered, loosened
from pifa.training.features.problem import Learner, Problem
from pifa.training.features.samples import Samples
from pifa.training.scoring import FAILURE, calibrate_score, relative_errors

_ROLL = 12.0  # degrees: the standard deviation of a start's tilt, in place of turning the photo
_NON_FACES_PER_SAMPLE = 0.25  # for a step that learns the score
_LONGEST_MOVE = 15  # mm: a longer one comes from a failed alignment, and would swamp the rest
_SCORE_WEIGHT = 3.0  # a wrong score counts as much as so many millimetres of the landmarks' error


class Step(NamedTuple):
    """One regressor to be learned."""

    features: Hog | Probes
    learner: Learner
    outputs: Outputs


class Plan(NamedTuple):
    """A cascade's steps, and how the samples that they learn from are drawn."""

    steps: Sequence[Step]
    starts: int
    """For each face."""
    folds: int = 3
    """Of the cross-validation in `Learner`."""
    robust: bool = True
    """Whether a sample that is far from its labels counts for less."""
    given_share: float = 0.5
    """The share of the starts that use the box from the labels, for faces that have one."""
    roughness: float = 1.0
    """Scales how far the starts are jittered."""


class Trainer:
    """Learns a plan's steps in turn, as it is iterated over.

    Only `cascade` and `samples.estimate` change, so those are all that a checkpoint needs.
    """

    def __init__(
        self, plan: Plan, model: ShapeModel, faces: Faces, non_faces: list[Pixels], seed: int
    ) -> None:
        self.plan, self.model, self.seed = plan, model, seed
        self.faces, self.non_faces = faces, non_faces
        self.cascade = Cascade(model, (), _mean_rotation(faces.projection))
        self.face_of_sample = np.arange(len(faces.images)).repeat(plan.starts)
        self.true_points, self.true_state = faces.points, faces.state(model)
        rng = np.random.default_rng(seed)
        fold_of_photo = rng.permutation(faces.photos.max() + 1) % plan.folds
        self.folds = fold_of_photo[faces.photos[self.face_of_sample]]
        images = [np.ascontiguousarray(image) for image in faces.images]
        self.samples = Samples(model, images, self._starts(rng))

    def __iter__(self) -> Iterator[FeatureRegressor]:
        """Learn each step that is left."""
        for index in range(len(self.cascade.regressors), len(self.plan.steps)):
            step = self.plan.steps[index]
            # With a generator for each step, a resumed run learns the same as an unbroken one.
            regressor, predictions = self._learn(step, np.random.default_rng([self.seed, index]))
            self.samples.advance(step.outputs, predictions)
            self.cascade = replace(self.cascade, regressors=(*self.cascade.regressors, regressor))
            yield regressor

    def _starts(self, rng: np.random.Generator) -> Estimate:
        boxes = loosened(face_boxes(self.true_points)[self.face_of_sample], rng)
        given = self.faces.boxes[self.face_of_sample]
        uses_given = np.isfinite(given[:, 0]) & (rng.random(len(given)) < self.plan.given_share)
        boxes[uses_given] = given[uses_given]
        spreads = self.plan.roughness * draw_spreads(len(boxes), rng)
        boxes = jittered(boxes, spreads, rng)
        return self.cascade.start(boxes, rolls=-_ROLL * spreads * rng.standard_normal(len(boxes)))

    def _learn(self, step: Step, rng: np.random.Generator) -> tuple[FeatureRegressor, Floats]:
        """The step's regressor, and its cross-validated predictions for the faces' samples."""
        estimate = self.samples.estimate
        errors = relative_errors(estimate.points, self.true_points[self.face_of_sample])
        # These weights make the loss grow like the error, and not like its square, past the median.
        weights = 1 / np.hypot(1, self.plan.robust * errors / np.median(errors))
        millimetres = _millimetres_per_unit(step.outputs, self.model)
        problem = Problem(
            features=self.samples.describe(step.features),
            targets=self._targets(step.outputs, errors) * millimetres,
            weights=weights / weights.mean(),
            folds=self.folds,
            estimate=estimate,
            owners=step.features.owners(self.model),
        )
        if "score" in step.outputs and self.non_faces:
            problem = self._with_non_faces(problem, step, rng)
        mapping, predictions = step.learner(problem, rng)

        # The mapping gives millimetres. Take those back to each output's unit, or to log odds.
        gains, shifts = 1 / millimetres, np.zeros(len(millimetres))
        if (score := step.outputs.columns.get("score")) is not None:
            classes = np.sign(problem.targets[:, score])
            gains[score], shifts[score] = calibrate_score(predictions[:, score], classes)
        mapping = mapping._replace(
            scales=mapping.scales * gains, bias=mapping.bias * gains + shifts
        )
        regressor = FeatureRegressor(step.features, mapping, step.outputs)
        return regressor, predictions[: len(errors)] * gains

    def _targets(self, outputs: Outputs, errors: Floats) -> Floats:
        """(n,O): the values that would take each sample to its labels, in its upright window."""
        model, state = self.model, self.samples.estimate.state
        wanted = self.true_state[self.face_of_sample]
        upright = window_axes(state.upright_windows())
        targets = {
            "axes": upright @ (wanted.axes - state.axes),
            "translation": (upright @ (wanted.translation - state.translation)[..., None])[..., 0],
            "score": np.where(errors < FAILURE, 1.0, -1.0),
        }
        if "coefficients" in outputs:
            modes = outputs.columns["coefficients"].size
            targets["coefficients"] = (wanted.coefficients - state.coefficients)[:, :modes]
        if "move" in outputs:
            labelled = self.faces.contour_points
            contour = np.where(np.isnan(labelled), self.true_state.contour_points(model), labelled)
            moves = (contour[self.face_of_sample] - state.contour_points(model)) @ upright.mT
            targets["move"] = moves.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        return outputs.join(targets, (len(errors),))

    def _with_non_faces(self, problem: Problem, step: Step, rng: np.random.Generator) -> Problem:
        """The problem with further samples: where the cascade so far ends up on non-faces."""
        wanted = _NON_FACES_PER_SAMPLE * len(problem.targets)
        starts = int(np.ceil(wanted / len(self.non_faces)))
        tiles = [self.non_faces[i] for i in rng.permutation(len(self.non_faces))[: int(wanted)]]
        boxes = non_face_boxes(tiles).repeat(starts, axis=0)
        count = len(boxes)
        added = Samples(self.model, tiles, self.cascade.start(jittered(boxes, np.ones(count), rng)))
        added.apply(self.cascade.regressors)

        targets = np.zeros((count, step.outputs.length))
        targets[:, step.outputs.columns["score"]] = -_SCORE_WEIGHT
        estimates = problem.estimate, added.estimate
        return problem._replace(
            features=np.concatenate([problem.features, added.describe(step.features)]),
            targets=np.concatenate([problem.targets, targets]),
            weights=np.concatenate([problem.weights, np.ones(count)]),
            folds=np.concatenate([problem.folds, np.arange(count) // starts % self.plan.folds]),
            estimate=Estimate(
                model=added.estimate.model,
                state=FaceState.concatenate([estimate.state for estimate in estimates]),
                points=np.concatenate([estimate.points for estimate in estimates]),
                facing=np.concatenate([estimate.facing for estimate in estimates]),
            ),
        )


def _mean_rotation(projection: Projection) -> Floats:
    mean_axes = projection.rotation[:, :2].mean(axis=0, keepdims=True)
    return Projection.from_axes(mean_axes, translation=np.zeros((1, 2)))[0].rotation


def _millimetres_per_unit(outputs: Outputs, model: ShapeModel) -> Floats:
    """(O,): how far a unit of each value moves the typical landmark.

    Scaled by this, the values' squared error is about that of the landmarks.
    """
    mean, basis = model.mean[: model.tracked], model.basis[:, : model.tracked]
    modes = len(outputs.columns.get("coefficients", ()))
    return outputs.join(
        {
            "axes": np.sqrt((mean**2).mean(axis=0)),
            "translation": 1.0,
            "coefficients": np.sqrt((basis[:modes] ** 2).sum(axis=2).mean(axis=1)),
            "move": model.landmarks**-0.5,
            "score": _SCORE_WEIGHT,
        }
    )
