"""Run a model's method on a picture, and keep each face with the alignment that it came from."""

from dataclasses import dataclass

from pifa.alignment import Alignment
from pifa.arrays import Floats
from pifa.detection.detector import Candidates
from pifa.face import Face
from pifa.face_builder import build_faces, with_usual_details
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.model import Model

_BATCH = 16  # faces for each pass: their activations still fit the processor's cache


@dataclass(eq=False, slots=True)
class Sighting:
    """A face, and the alignment behind it, which the tracker goes on from."""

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
    return sightings


def from_candidates(model: Model, picture: Picture, candidates: Candidates) -> list[Sighting]:
    """Those of the detector's candidates that turn out to be faces, in order."""
    confirmed = []
    for first in range(0, len(candidates), _BATCH):
        batch = candidates[first : first + _BATCH]
        alignment, kept = model.core.align_candidates(picture, batch)
        for i, sighting in zip(kept, _sightings(model, picture, alignment), strict=True):
            left, _, right, _ = batch.boxes[i].tolist()
            room = picture.area / (right - left) ** 2
            if model.detector.confirms(batch.scores[i], sighting.face.score, room):
                confirmed.append(sighting)
    return confirmed


def followed(model: Model, picture: Picture, state: FaceState) -> list[Sighting]:
    """One for each of the faces that an earlier frame left in this state."""
    return _sightings(model, picture, model.core.follow(picture, state))


def _sightings(model: Model, picture: Picture, alignment: Alignment) -> list[Sighting]:
    if not len(alignment):
        return []
    alignment = with_usual_details(model.shape_model, alignment)
    faces = build_faces(model, picture, alignment)
    return [Sighting(face, alignment, i) for i, face in enumerate(faces)]
