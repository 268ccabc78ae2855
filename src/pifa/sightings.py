"""Run a model's method on a picture, and keep each face with the alignment that it came from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pifa.alignment import Alignment
from pifa.arrays import Floats
from pifa.cascade.cascade import HOPELESS_SCORE, Cascade
from pifa.detection.calibration import Evidence, companies
from pifa.detection.detector import Candidates
from pifa.face import Face
from pifa.face_builder import build_faces, with_usual_details
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.outputs import DEGREES_PER_YAW

_BATCH = 16  # faces for each pass: their activations still fit the processor's cache
_REFUSED, _SURELY_TURNED = 0.5, 0.9  # an aligner's scores
_ALIGNED = 0.25  # below this score, an aligner's points are further off than the detector's box
_UNSEEN = 2.0  # the log odds that a point of a face that could not be aligned is covered
_OTHER_TURNS = np.array([90.0, 180.0, 270.0])
# A likely candidate is tried at the other turns too if the detector is unsure of its roll. These
# are its score and the length of its hint.
_WORTH_TURNING, _SURE_ROLL = 0.3, 0.75


@dataclass(eq=False, slots=True)
class Sighting:
    """A face, and the alignment behind it, which the tracker goes on from.

    After a search, the face's score is the calibrated one. The alignment's stays the aligner's own,
    and is 0 for a face that could not be aligned.
    """

    face: Face
    _batch: Alignment
    _index: int

    @property
    def alignment(self) -> Alignment:
        """Of this face alone, as a batch of one. Only the tracker needs it for every face."""
        return self._batch if len(self._batch) == 1 else self._batch[self._index : self._index + 1]


def from_boxes(model: Model, picture: Picture, boxes: Floats) -> list[Sighting]:
    """One for each of (n,4) boxes, in order."""
    sightings = []
    for first in range(0, len(boxes), _BATCH):
        alignment = model.core.align(picture, boxes[first : first + _BATCH])
        sightings += _sightings(model, picture, alignment)
    for i, sighting in enumerate(sightings):
        # A box does not tell its face's roll. Models that know of rolls refuse a face that they
        # read the wrong way up.
        if sighting.face.score < _REFUSED and "roll" in model.detector.outputs:
            sightings[i] = _turned_sighting(model, picture, boxes[i]) or sighting
    return sightings


def _turned_sighting(
    model: Model, picture: Picture, box: Floats, tried: float = 0.0
) -> Sighting | None:
    """The face in the box, if there surely is one at another roll than the `tried` degrees."""
    count, rolls = len(_OTHER_TURNS), np.radians(tried + _OTHER_TURNS)
    hints = {"roll": np.column_stack([np.cos(rolls), np.sin(rolls)])}
    candidates = Candidates(np.tile(box, (count, 1)), np.ones(count), hints)
    alignment, _ = model.core.align_candidates(picture, candidates)
    sure = [s for s in _sightings(model, picture, alignment) if s.face.score > _SURELY_TURNED]
    return max(sure, key=lambda sighting: sighting.face.score, default=None)


def from_candidates(
    model: Model, picture: Picture, candidates: Candidates, min_score: float
) -> list[Sighting]:
    """Those of the detector's candidates that score enough to be faces, in order."""
    confirmed = []
    for i, (evidence, sighting) in enumerate(examined(model, picture, candidates)):
        if (score := model.detector.calibration.score(evidence)) >= min_score:
            sighting = sighting or _unaligned(model, picture, candidates[i : i + 1])
            sighting.face.score = score
            if sighting.face.built_in:
                sighting.face.built_in.score = score
            confirmed.append(sighting)
    return confirmed


def examined(
    model: Model, picture: Picture, candidates: Candidates
) -> Iterator[tuple[Evidence, Sighting | None]]:
    """What speaks for each candidate, and its face if that could be aligned."""
    sides = [right - left for left, _, right, _ in candidates.boxes.tolist()]
    scores = candidates.scores.tolist()
    company = companies(sides, scores)
    for first in range(0, len(sides), _BATCH):
        batch = candidates[first : first + _BATCH]
        alignment, kept = model.core.align_candidates(picture, batch)
        aligned = dict(zip(kept, _sightings(model, picture, alignment), strict=True))
        for i in range(first, first + len(batch)):
            sighting, room = aligned.get(i - first), picture.area / sides[i] ** 2
            if scores[i] > _WORTH_TURNING and _quality(sighting) < _SURELY_TURNED:
                sighting = _at_another_roll(model, picture, candidates[i : i + 1]) or sighting
            quality = _quality(sighting)
            evidence = Evidence.of(scores[i], quality, company[i], room)
            yield evidence, sighting if quality >= _ALIGNED else None


def _quality(sighting: Sighting | None) -> float:
    return max(sighting.face.score, HOPELESS_SCORE) if sighting else HOPELESS_SCORE


def _at_another_roll(model: Model, picture: Picture, candidate: Candidates) -> Sighting | None:
    hint, rolls = candidate.hints.get("roll"), candidate.rolls
    if hint is None or math.hypot(*hint[0]) > _SURE_ROLL:
        return None
    return _turned_sighting(model, picture, candidate.boxes[0], 0.0 if rolls is None else rolls[0])


def _unaligned(model: Model, picture: Picture, candidate: Candidates) -> Sighting:
    """The mean face in one candidate's box, for a face that is too small or hidden to align."""
    shapes, boxes, rolls = model.shape_model, candidate.boxes, candidate.rolls
    (yaw,) = DEGREES_PER_YAW * candidate.hints.get("yaw", np.zeros(1)).clip(-1, 1)
    rotation = rotation_from_angles(yaw, 0.0, 0.0 if rolls is None else rolls[0])
    state = Cascade(shapes, (), rotation).start(boxes).state
    details = {"covered": np.full((1, shapes.landmarks), _UNSEEN)}
    return _sightings(model, picture, Alignment(state, np.zeros(1), details))[0]


def followed(model: Model, picture: Picture, state: FaceState) -> list[Sighting]:
    """One for each of the faces that an earlier frame left in this state."""
    return _sightings(model, picture, model.core.follow(picture, state))


def _sightings(model: Model, picture: Picture, alignment: Alignment) -> list[Sighting]:
    if not len(alignment):
        return []
    alignment = with_usual_details(model.shape_model, alignment)
    faces = build_faces(model, picture, alignment)
    return [Sighting(face, alignment, i) for i, face in enumerate(faces)]
