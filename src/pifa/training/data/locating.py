"""Find the face that some labelled points belong to, when their scheme is not yet known."""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.state import FaceState
from pifa.geometry.windows import box_centres, box_sides, face_boxes, square_boxes, tight_boxes
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.readers.labels.labels import Labels

# The points may span the whole face or only a part of it. These sizes are in multiples of their
# extent: the boxes that are guessed, the smallest face that is searched for, and that is accepted.
_GUESSED_SIDES, _SEARCHED_SIDE, _ACCEPTED_SIDE = np.array([1, 2.0]), 0.7, 0.5
_MIN_EXTENT, _MIN_SEARCHED = 8, 30  # pixels
_MAX_DETECTIONS = 30
_MAX_OFFSET = 0.6  # from the points' centre to the face's, in sides of the face
_PASSES = 2  # a guessed box is rough, so the first alignment only gives a better one
_MIN_SCORE = 0.5


def locate_faces(labels: Labels, teacher: Model) -> FaceState:
    """The pose and shape that the teacher finds at each face's points, or NaN if it finds none."""
    state = FaceState.unknown(len(labels), teacher.shape_model.modes)
    for pixels, faces in labels.photos():
        for i in faces:
            points = labels.points[i, np.isfinite(labels.points[i, :, 0])]
            if len(points) and (found := _locate_face(pixels, points, teacher)) is not None:
                state[i] = found
    return state


def _locate_face(pixels: Pixels, points: Floats, teacher: Model) -> FaceState | None:
    picture, cascade, box = Picture.of(pixels), teacher.cascade, tight_boxes(points)
    centre, extent = box_centres(box), max(float(box_sides(box)), _MIN_EXTENT)
    detected = teacher.detector(picture, max(extent * _SEARCHED_SIDE, _MIN_SEARCHED)).boxes
    guessed = square_boxes(centre, extent * _GUESSED_SIDES)
    boxes = np.concatenate([guessed, detected[:_MAX_DETECTIONS]])
    for _ in range(_PASSES):
        alignment = cascade.align(picture, boxes)
        boxes = face_boxes(alignment.state.points(cascade.shape_model))

    sides, offsets = box_sides(boxes), np.abs(box_centres(boxes) - centre).max(axis=1)
    holds_points = (offsets < _MAX_OFFSET * sides) & (sides > _ACCEPTED_SIDE * extent)
    scores = alignment.scores * holds_points
    best = int(scores.argmax())
    return alignment.state[best] if scores[best] > _MIN_SCORE else None
