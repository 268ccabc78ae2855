"""Train a cascade of linear or fern regressors (PIFA, Algorithm 1)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.features import FeatureRegressor, apply_update
from pifa.cascade.hog import Hog
from pifa.cascade.probes import Probes
from pifa.cascade.regressor import Estimate, Regressor
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import face_boxes, window_axes
from pifa.imaging.picture import Picture
from pifa.outputs import Outputs
from pifa.training.data.faces import Faces
from pifa.training.data.starts import FAILURE, draw_spreads, jittered, loosened, non_face_boxes
from pifa.training.features.problem import Learner, Problem
from pifa.training.scoring import calibrate_score, relative_errors

_ROLL = 12.0  # degrees: the deviation of a start's tilt, which stands in for turning the photo
_NON_FACES = 0.25  # of the samples that the score learns from
_LONGEST_MOVE = 15  # mm: a longer one is a failed alignment's, and would swamp the rest
_SCORE_WEIGHT = 3.0  # mm of the landmarks' error that a wrong class counts as


class Step(NamedTuple):
    """One regressor to be learned."""

    features: Hog | Probes
    learner: Learner
    outputs: Outputs


class Plan(NamedTuple):
    steps: Sequence[Step]
    starts: int
    """For each face."""
    folds: int = 3
    robust: bool = True
    """Whether a start that has gone astray counts for less."""
    given_share: float = 0.5
    """The share of starts in the labels' own boxes, and not in a detector's."""
    roughness: float = 1.0
    """Scales how far the starts are jittered."""


@dataclass
class Samples:
    """The cascade's state on so many starts in each of some images."""

    images: list[Pixels]
    estimate: Estimate

    def describe(self, features: Hog | Probes, model: ShapeModel) -> Pixels:
        count = len(self.estimate.points)
        found = np.empty((count, len(features.owners(model))), np.uint8)
        starts = count // len(self.images)
        for i, image in enumerate(self.images):
            rows = slice(i * starts, (i + 1) * starts)
            found[rows] = features(Picture.of(image), self.estimate[rows])
        return found

    def advance(self, outputs: Outputs, values: Floats, cascade: Cascade) -> None:
        prediction = apply_update(
            outputs, np.ascontiguousarray(values, np.float64), self.estimate.state
        )
        self.estimate = prediction.estimate(cascade.shape_model)

    def apply(self, regressors: Sequence[Regressor], cascade: Cascade) -> None:
        for regressor in regressors:
            assert isinstance(regressor, FeatureRegressor)
            features = self.describe(regressor.features, cascade.shape_model)
            self.advance(regressor.outputs, regressor.mapping(features, self.estimate), cascade)


class Trainer:
    """Learns a plan's steps in turn. `cascade` and `samples.estimate` are all of its state."""

    def __init__(
        self, plan: Plan, model: ShapeModel, faces: Faces, non_faces: list[Pixels], seed: int
    ) -> None:
        self.plan, self.faces, self.non_faces, self.seed = plan, faces, non_faces, seed
        self.cascade = Cascade(model, (), _mean_rotation(faces.projection))
        self.owners = np.arange(len(faces.images)).repeat(plan.starts)
        self.points = faces.points
        self.wanted = faces.projection.with_shape(model.coefficients_of(faces.shapes))
        rng = np.random.default_rng(seed)
        self.folds = rng.permutation(faces.photos.max() + 1)[faces.photos[self.owners]] % plan.folds
        self.samples = Samples([*map(np.ascontiguousarray, faces.images)], self._start(rng))

    def _start(self, rng: np.random.Generator) -> Estimate:
        boxes = loosened(face_boxes(self.points)[self.owners], rng)
        given = self.faces.boxes[self.owners]
        taken = np.isfinite(given[:, 0]) & (rng.random(len(given)) < self.plan.given_share)
        boxes[taken] = given[taken]
        spreads = self.plan.roughness * draw_spreads(len(boxes), rng)
        boxes = jittered(boxes, spreads, rng)
        return self.cascade.start(boxes, rolls=-_ROLL * spreads * rng.standard_normal(len(boxes)))

    def __iter__(self) -> Iterator[FeatureRegressor]:
        """Learn each step that is left."""
        for index in range(len(self.cascade.regressors), len(self.plan.steps)):
            step = self.plan.steps[index]
            regressor, values = self._learn(step, np.random.default_rng([self.seed, index]))
            self.samples.advance(step.outputs, values, self.cascade)
            self.cascade = replace(self.cascade, regressors=(*self.cascade.regressors, regressor))
            yield regressor

    def _learn(self, step: Step, rng: np.random.Generator) -> tuple[FeatureRegressor, Floats]:
        model, estimate = self.cascade.shape_model, self.samples.estimate
        errors = relative_errors(estimate.points, self.points[self.owners])
        weights = 1 / np.hypot(1, self.plan.robust * errors / np.median(errors))
        metric = _metric(step.outputs, model)
        problem = Problem(
            features=self.samples.describe(step.features, model),
            targets=self._targets(step.outputs, errors) * metric,
            weights=weights / weights.mean(),
            folds=self.folds,
            estimate=estimate,
            owners=step.features.owners(model),
        )
        if "score" in step.outputs:
            problem = self._with_non_faces(problem, step, rng)
        mapping, values = step.learner(problem, rng)
        gains, shifts = 1 / metric, np.zeros(len(metric))
        if (score := step.outputs.columns.get("score")) is not None:
            classes = np.sign(problem.targets[:, score])
            gains[score], shifts[score] = calibrate_score(values[:, score], classes)
        mapping = mapping._replace(
            scales=mapping.scales * gains, bias=mapping.bias * gains + shifts
        )
        return FeatureRegressor(step.features, mapping, step.outputs), values[: len(errors)] * gains

    def _targets(self, outputs: Outputs, errors: Floats) -> Floats:
        """(n,O): the values that would take each sample to its labels, in its upright window."""
        model, state = self.cascade.shape_model, self.samples.estimate.state
        wanted, upright = self.wanted[self.owners], window_axes(state.upright_windows())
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
            contour = np.where(np.isnan(labelled), self.wanted.contour_points(model), labelled)
            moves = (contour[self.owners] - state.contour_points(model)) @ upright.mT
            targets["move"] = moves.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        return outputs.join(targets, (len(errors),))

    def _with_non_faces(self, problem: Problem, step: Step, rng: np.random.Generator) -> Problem:
        """Also where the cascade so far ends up on what is no face."""
        if not self.non_faces:
            return problem
        wanted = _NON_FACES * len(problem.targets)
        starts = int(np.ceil(wanted / len(self.non_faces)))
        tiles = [self.non_faces[i] for i in rng.permutation(len(self.non_faces))[: int(wanted)]]
        boxes = non_face_boxes(tiles).repeat(starts, axis=0)
        others = Samples(tiles, self.cascade.start(jittered(boxes, np.ones(len(boxes)), rng)))
        others.apply(self.cascade.regressors, self.cascade)
        targets = np.zeros((len(boxes), step.outputs.length))
        targets[:, step.outputs.columns["score"]] = -_SCORE_WEIGHT
        features = others.describe(step.features, self.cascade.shape_model)
        folds = np.arange(len(boxes)) // starts % self.plan.folds
        estimates = problem.estimate, others.estimate
        return problem._replace(
            features=np.concatenate([problem.features, features]),
            targets=np.concatenate([problem.targets, targets]),
            weights=np.concatenate([problem.weights, np.ones(len(boxes))]),
            folds=np.concatenate([problem.folds, folds]),
            estimate=Estimate(
                state=FaceState.concatenate([estimate.state for estimate in estimates]),
                points=np.concatenate([estimate.points for estimate in estimates]),
                facing=np.concatenate([estimate.facing for estimate in estimates]),
            ),
        )


def _mean_rotation(projection: Projection) -> Floats:
    mean_axes = projection.rotation[:, :2].mean(axis=0, keepdims=True)
    return Projection.from_axes(mean_axes, translation=np.zeros((1, 2)))[0].rotation


def _metric(outputs: Outputs, model: ShapeModel) -> Floats:
    """(O,): how many millimetres a unit of each value moves the typical landmark."""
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
