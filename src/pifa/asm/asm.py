"""The alignment loop (MVFA, section 5)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pifa.alignment import Alignment
from pifa.arrays import Flags, Floats
from pifa.asm.haar import plane_axes, planes_of
from pifa.asm.search import best_places, likelihoods, mean_log_odds
from pifa.asm.view_shape import fit_view
from pifa.asm.views import FACE_SIDE, Views, seen_points, view_of
from pifa.detection.detector import Candidates
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import Labelling, pose_at_yaw, refine, tracked_labelling
from pifa.geometry.pose import angles_from_rotation, direction
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import box_centres, box_sides, face_boxes
from pifa.imaging.picture import Picture
from pifa.outputs import DEGREES_PER_YAW

# Each pass searches once with each of these: how far from the shape, in the level's pixels, a
# place is still favoured. They narrow, so that the shape can first jump and then settle.
_SEARCH_SPREADS = 5.0, 2.5, 1.5
_MAX_PASSES = 3  # on each level
_CONVERGED_MOVE = 0.6  # the level's pixels: a smaller mean move is within the search's own noise
_SEARCH_NOISE = 1.2  # the level's pixels: the standard deviation of a place that is found
_LEAST_CHANCE = 1e-6  # gives a point that was not found a huge noise, and not an infinite one

_RIVALS = 2  # the best starting views, which are each followed through the first level
_DOUBTFUL_LOGIT = 1.5  # an upright start that scores lower may have met a tilted head
_TILTS = -38.0, 38.0  # degrees: then these are tried, beyond what the classifiers have learned

# The 3D fit after each search only has to tell the view, so it is brief and has few modes.
_VIEW_STEPS, _VIEW_MODES = 4, 8
# The last one gives the face's state. Hidden points are only the 2D model's guess, and count less.
_FINAL_STEPS, _FINAL_MODES = 4, 24
_SEEN_NOISE, _HIDDEN_NOISE = 3.0, 8.0  # mm


class Hypothesis(NamedTuple):
    """What the search so far says of one face."""

    view: int
    shape: Floats
    """(T,2): the view's 2D model, fitted in the image."""
    placement: Floats
    """(4,): a window that is a millimetre wide, at the shape's centre and angle."""
    seen: Flags
    """(T,): the points that the head does not hide."""
    state: FaceState
    """The rough 3D fit that chose the view."""
    quality: float = -math.inf
    """The classifiers' mean log odds at the shape's points."""


class _Search(NamedTuple):
    """The outcome of one pass of the local search."""

    hypothesis: Hypothesis
    found: Floats
    """(T,2): each point's likeliest place in the image, or NaN if it was not searched for."""
    chances: Floats
    """(T,): the probability that it is there."""


@dataclass(frozen=True)
class Asm:
    """A 2D shape model and local classifiers for each view, between which a 3D model chooses."""

    shape_model: ShapeModel
    views: Views
    selection: Literal["3d", "2d"] = "3d"
    """What chooses the view: the 3D model's pose or, as the paper's baseline, the best 2D fit."""

    def align(self, picture: Picture, boxes: Floats) -> Alignment:
        """One face for each of (n,4) boxes. Every view is tried as a start."""
        return self._alignment([self.search_box(picture, box, None) for box in boxes])

    def align_candidates(
        self, picture: Picture, candidates: Candidates
    ) -> tuple[Alignment, list[int]]:
        """Each starts from the view of the detector's yaw, and none is given up."""
        hint = candidates.hints.get("yaw")
        found = [
            self.search_box(picture, box, None if hint is None else DEGREES_PER_YAW * hint[i])
            for i, box in enumerate(candidates.boxes)
        ]
        return self._alignment(found), list(range(len(found)))

    def follow(self, picture: Picture, state: FaceState) -> Alignment:
        """Each starts from the place, the view and the tilt that an earlier frame left."""
        starts = zip(face_boxes(state.points(self.shape_model)), state.yaw, state.roll, strict=True)
        return self._alignment(
            [self._search_levels(picture, box, yaw, roll) for box, yaw, roll in starts]
        )

    def search_box(self, picture: Picture, box: Floats, yaw: float | None) -> Hypothesis:
        """The best result from an upright start and, if that ends in doubt, from tilted ones."""
        upright = self._search_levels(picture, box, yaw, 0.0)
        if self._score_logit(upright) >= _DOUBTFUL_LOGIT:
            return upright
        tilted = [self._search_levels(picture, box, yaw, roll) for roll in _TILTS]
        return max([upright, *tilted], key=lambda hypothesis: hypothesis.quality)

    def _search_levels(
        self, picture: Picture, box: Floats, yaw: float | None, roll: float
    ) -> Hypothesis:
        """From a start in the box through all the levels, coarse to fine."""
        views = range(len(self.views.means)) if yaw is None else [self.views.nearest[view_of(yaw)]]
        searches = [self._search(picture, self._start(box, view, roll), 0) for view in views]
        searches.sort(key=lambda search: -search.hypothesis.quality)
        rivals = (
            self._converge(picture, self._choose_view(search, 0), 0)
            for search in searches[:_RIVALS]
        )
        best = max(rivals, key=lambda hypothesis: hypothesis.quality)
        for level in range(1, self.views.levels):
            best = self._converge(picture, best, level)
        return best

    def _start(self, box: Floats, view: int, roll: float) -> Hypothesis:
        """The view's mean shape, turned and scaled into the box."""
        mean_box, pose = self._mean_boxes[view], self._mean_poses[view]
        zoom, (cos, sin) = box_sides(box) / box_sides(mean_box), direction(float(roll))
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        similarity = zoom * turn[:2, :2]
        centre = box_centres(box) - similarity @ box_centres(mean_box)
        state = FaceState(
            scale=zoom * pose.scale,
            rotation=turn @ pose.rotation,
            translation=centre + similarity @ pose.translation,
            coefficients=np.zeros(min(self.shape_model.modes, _VIEW_MODES)),
        )
        return Hypothesis(
            view=view,
            shape=centre + self.views.means[view] @ similarity.T,
            placement=np.array([*centre, zoom * cos, zoom * sin]),
            seen=self._seen_in_view[view],  # a roll hides nothing
            state=state,
        )

    def _converge(self, picture: Picture, hypothesis: Hypothesis, level: int) -> Hypothesis:
        """Search and choose the view in turn, until neither the view nor the shape changes."""
        for _ in range(_MAX_PASSES):
            before = hypothesis
            hypothesis = self._choose_view(self._search(picture, before, level), level)
            _, _, a, b = hypothesis.placement.tolist()
            moved_mm = np.abs(hypothesis.shape - before.shape).mean() / math.hypot(a, b)
            if hypothesis.view == before.view and moved_mm < _CONVERGED_MOVE * self._pixel(level):
                break
        return hypothesis

    def _search(self, picture: Picture, hypothesis: Hypothesis, level: int) -> _Search:
        """Find each visible point's likeliest place, and fit the view's shape to those."""
        views, view, pixel = self.views, hypothesis.view, self._pixel(level)
        size, flipped = int(views.sizes[level]), bool(views.flipped[view])
        window = hypothesis.placement * (1, 1, pixel * size, pixel * size)
        planes = planes_of(picture.pixels, picture.bgr, window, size, flipped)
        to_planes, from_planes = plane_axes(window, size, flipped)
        centre, shape, placement = window[:2], hypothesis.shape, hypothesis.placement

        owners, classifiers = views.owners[level, view], (level, views.sets[view])
        searched = hypothesis.seen & (owners >= 0)
        places = (shape - centre) @ to_planes + size / 2
        maps, origins = likelihoods(
            planes, places, searched, owners, views.stumps[classifiers], views.bias[classifiers]
        )
        mean, basis, noise = views.means[view], self._basis(view, level), _SEARCH_NOISE * pixel
        for spread in _SEARCH_SPREADS:
            found, chances = best_places(maps, origins, places, searched, spread)
            found = (found - size / 2) @ from_planes + centre
            shape, placement, _ = fit_view(mean, basis, shape, found, chances, noise)
            places = (shape - centre) @ to_planes + size / 2
        quality = mean_log_odds(maps, origins, places, searched)
        moved = hypothesis._replace(shape=shape, placement=placement, quality=quality)
        return _Search(moved, found, chances)

    def _choose_view(self, search: _Search, level: int) -> Hypothesis:
        """Fit the 3D model, take the view and the hidden points from it, and fit that view."""
        if self.selection == "2d":
            return self._choose_view_in_2d(search, level)
        hypothesis, noise = search.hypothesis, _SEARCH_NOISE * self._pixel(level)
        labelling = self._labelling._replace(noise=noise / np.sqrt(search.chances + _LEAST_CHANCE))
        state = refine(labelling, search.found, hypothesis.state, _VIEW_STEPS, in_turn=True).state
        yaw, _, _ = angles_from_rotation(state.rotation)
        if not math.isfinite(yaw + state.scale + state.translation.sum()):
            return hypothesis
        view = self.views.nearest[view_of(yaw)]
        seen = seen_points(self.shape_model, self._on_outline, state.line_of_sight)
        mean, basis, chances = self.views.means[view], self._basis(view, level), search.chances
        shape, placement, _ = fit_view(
            mean, basis, hypothesis.shape, search.found, chances * seen, noise
        )
        return hypothesis._replace(
            view=view, shape=shape, placement=placement, seen=seen, state=state
        )

    def _choose_view_in_2d(self, search: _Search, level: int) -> Hypothesis:
        """Fit every view's 2D model, and take the one with the least error."""
        hypothesis, noise = search.hypothesis, _SEARCH_NOISE * self._pixel(level)
        fitted, errors = [], []
        for view, mean in enumerate(self.views.means):
            shape, placement, error = fit_view(
                mean,
                self._basis(view, level),
                hypothesis.shape,
                search.found,
                search.chances,
                noise,
            )
            seen = self._seen_in_view[view]
            fitted.append(
                hypothesis._replace(view=view, shape=shape, placement=placement, seen=seen)
            )
            errors.append(error)
        return fitted[errors.index(min(errors))]

    def _alignment(self, hypotheses: list[Hypothesis]) -> Alignment:
        """Each face's state, and the moves from there to its 2D shape where that was seen."""
        landmarks = self.shape_model.landmarks
        state = FaceState.stack([self._final_state(hypothesis) for hypothesis in hypotheses])
        shapes = np.array([hypothesis.shape[:landmarks] for hypothesis in hypotheses])
        seen = np.array([hypothesis.seen[:landmarks] for hypothesis in hypotheses])
        moves = (shapes - state.contour_points(self.shape_model)) * seen[..., None]
        logits = np.array([self._score_logit(hypothesis) for hypothesis in hypotheses])
        scores = 0.5 + np.tanh(logits / 2) / 2  # the logistic function, which cannot overflow so
        return Alignment(state, scores, details={"move": moves})

    def _final_state(self, hypothesis: Hypothesis) -> FaceState:
        """The 3D model fitted to the final 2D shape."""
        modes, yaws = self.shape_model.modes, self.views.yaws[[hypothesis.view]]
        start = pose_at_yaw(self._labelling, hypothesis.shape, yaws)[0]
        noise = np.where(hypothesis.seen, _SEEN_NOISE, _HIDDEN_NOISE)
        state = refine(
            self._labelling._replace(noise=noise),
            hypothesis.shape,
            start.with_shape(np.zeros(min(modes, _FINAL_MODES))),
            _FINAL_STEPS,
        ).state
        unused = np.zeros(modes - len(state.coefficients))
        return state.with_shape(np.concatenate([state.coefficients, unused]))

    def _score_logit(self, hypothesis: Hypothesis) -> float:
        gain, shift = self.views.scoring.tolist()
        return float(gain * hypothesis.quality + shift)

    def _pixel(self, level: int) -> float:
        """The side of a level's pixel, in millimetres."""
        return float(FACE_SIDE / self.views.faces[level])

    def _basis(self, view: int, level: int) -> Floats:
        """The view's first modes. A coarse level cannot see the finer ones."""
        modes = self.views.bases.shape[1] * (level + 1) // self.views.levels
        return self.views.bases[view, :modes]

    @cached_property
    def _labelling(self) -> Labelling:
        return tracked_labelling(self.shape_model)

    @cached_property
    def _on_outline(self) -> Flags:
        return sliding_points(self._labelling.paths)

    @cached_property
    def _mean_poses(self) -> list[Projection]:
        """For each view, the projection that gives its mean shape."""
        return [
            pose_at_yaw(self._labelling, mean, np.array([yaw]))[0]
            for mean, yaw in zip(self.views.means, self.views.yaws, strict=True)
        ]

    @cached_property
    def _mean_boxes(self) -> list[Floats]:
        mean = self.shape_model.mean[: self.shape_model.tracked]
        return [face_boxes(pose.project(mean)) for pose in self._mean_poses]

    @cached_property
    def _seen_in_view(self) -> list[Flags]:
        return [
            seen_points(self.shape_model, self._on_outline, pose.line_of_sight)
            for pose in self._mean_poses
        ]
