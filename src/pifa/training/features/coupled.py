"""Train a cascade of linear or fern regressors (PIFA, Algorithm 1)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels, joined
from pifa.cascade.cascade import Cascade
from pifa.cascade.features import FeatureRegressor, Outputs
from pifa.cascade.hog import Hog
from pifa.cascade.probes import Probes
from pifa.cascade.regressor import Estimate, Regressor
from pifa.geometry.contour import contours
from pifa.geometry.fitted import fitted_coefficients, upright_windows
from pifa.geometry.pose import decompose
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_centres, face_boxes, window_axes
from pifa.imaging.picture import Picture
from pifa.training.data.faces import Faces
from pifa.training.data.starts import FAILURE, draw_spreads, jittered, loosened, non_face_boxes
from pifa.training.features.problem import Learner, Problem
from pifa.training.scoring import calibrate_score, relative_errors

_ROLL = 12.0  # degrees: the deviation of a start's tilt, which stands in for turning the photo
_NON_FACES = 0.25  # of the samples that the score learns from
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
            own = slice(i * starts, (i + 1) * starts)
            estimate = Estimate(*(part[own] for part in self.estimate))
            found[own] = features(Picture.of(image), estimate)
        return found

    def advance(self, outputs: Outputs, values: Floats, cascade: Cascade) -> None:
        self.estimate = cascade.advance(self.estimate, outputs.update(values, self.estimate))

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
        self.cascade = Cascade(model, (), _mean_rotation(faces.projections))
        self.owners = np.arange(len(faces.images)).repeat(plan.starts)
        self.points, self.coefficients = faces.points, fitted_coefficients(model, faces.shapes)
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
        start = self.cascade.start(boxes)
        turns = np.radians(_ROLL * spreads * rng.standard_normal(len(boxes)))
        axes = window_axes(np.column_stack([0 * turns, 0 * turns, np.cos(turns), np.sin(turns)]))
        start.projections[:, :, 3] -= box_centres(boxes)
        projections = axes @ start.projections
        projections[:, :, 3] += box_centres(boxes)
        return self.cascade.settle(projections, start.coefficients)._replace(facing=start.facing)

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
            self.samples.describe(step.features, model),
            self._targets(step.outputs, errors) * metric,
            weights / weights.mean(),
            self.folds,
            estimate,
            step.features.owners(model),
        )
        if step.outputs.score:
            problem = self._with_non_faces(problem, step, rng)
        mapping, values = step.learner(problem, rng)
        gains, shifts = 1 / metric, np.zeros(len(metric))
        if step.outputs.score:
            gains[-1], shifts[-1] = calibrate_score(values[:, -1], np.sign(problem.targets[:, -1]))
        mapping = mapping._replace(
            scales=mapping.scales * gains, bias=mapping.bias * gains + shifts
        )
        return FeatureRegressor(step.features, mapping, step.outputs), values[: len(errors)] * gains

    def _targets(self, outputs: Outputs, errors: Floats) -> Floats:
        model, faces = self.cascade.shape_model, self.faces
        projections, coefficients, _, _ = self.samples.estimate
        upright, parts = window_axes(upright_windows(projections)), []
        if outputs.projection:
            parts.append(upright @ (faces.projections[self.owners] - projections))
        parts.append((self.coefficients[self.owners] - coefficients)[:, : outputs.modes])
        if outputs.moves:
            fitted = contours(model, faces.projections, self.coefficients)
            wanted = np.where(np.isnan(faces.contour_points), fitted, faces.contour_points)
            moves = wanted[self.owners] - contours(model, projections, coefficients)
            parts.append((moves @ upright.transpose(0, 2, 1)).clip(-15, 15))
        if outputs.score:
            parts.append(np.where(errors < FAILURE, 1.0, -1.0))
        return np.hstack([part.reshape(len(errors), -1) for part in parts])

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
        targets[:, -1] = -_SCORE_WEIGHT
        added = (
            others.describe(step.features, self.cascade.shape_model),
            targets,
            np.ones(len(boxes)),
            np.arange(len(boxes)) // starts % self.plan.folds,
        )
        estimate = Estimate._make(joined(problem.estimate, others.estimate))
        return Problem._make([*joined(problem[:4], added), estimate, problem.owners])


def _mean_rotation(projections: Floats) -> Floats:
    scales = np.linalg.norm(projections[:, :1, :3], axis=2, keepdims=True)
    decompose((projections / scales).mean(axis=0), rotation := np.empty((3, 3)))
    return rotation


def _metric(outputs: Outputs, model: ShapeModel) -> Floats:
    """(O,): how many millimetres a unit of each value moves the typical landmark."""
    tracked = len(model.normals)
    per_axis = [*np.sqrt((model.mean[:tracked] ** 2).mean(axis=0)), 1.0]
    per_mode = np.sqrt((model.basis[: outputs.modes, :tracked] ** 2).sum(axis=2).mean(axis=1))
    per_move = np.full(2 * outputs.moves, len(model.paths) ** -0.5)
    per_score = [_SCORE_WEIGHT] * outputs.score
    return np.concatenate([per_axis * 2 * outputs.projection, per_mode, per_move, per_score])
