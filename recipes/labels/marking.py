"""Mark the faces in whole photos. People or YuNet give their boxes, and a cascade their squares."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Pixels
from pifa.cascade.cascade import Cascade
from pifa.geometry.windows import box_centres, box_sides, face_boxes, near_boxes, windows_round
from pifa.imaging.picture import Picture
from pifa.training.data.cutting import cut_out
from pifa.training.data.faces import Faces
from pifa.training.data.guessing import guess
from recipes.data.scenes import Scene, Squares

_DOUBTFUL, _SURE, _SURE_TWICE = 0.4, 0.7, 0.6  # YuNet's scores from which a face is so
# It takes many animals for faces. In their photos a find counts as background, unless the guide
# scores it so high, or it is under this share of the photo's height and so likelier a bystander.
_MAYBE_HUMAN, _BYSTANDER = 0.95, 0.1
# A photo whose animal gets this score from YuNet has this weight. Others teach little.
_LIFELIKE, _LIFELIKE_WEIGHT = 0.6, 8
# A box reaches from the forehead to the chin. In its heights, these are the usual square's side,
# and how far that lies below the box's centre.
_USUAL_SIDE, _USUAL_DROP = 0.8, 0.1
_SMALLEST_ALIGNED, _LEAST_SCORE = 14, 0.7  # pixels, and the guide's score


class Detections(NamedTuple):
    boxes: Floats
    scores: Floats


class Marker:
    def __init__(self, yunet: Path, guide: Cascade) -> None:
        import cv2  # Only the recipes that mark scenes need OpenCV.

        self.yunet = cv2.FaceDetectorYN.create(str(yunet), "", (320, 320), _DOUBTFUL)
        self.guide = guide

    def detect(self, image: Pixels) -> Detections:
        height, width = image.shape[:2]
        self.yunet.setInputSize((width, height))
        _, rows = self.yunet.detect(np.ascontiguousarray(image[..., ::-1]))
        rows = np.empty((0, 15)) if rows is None else rows.astype(float)
        corners, sizes, _, scores = np.hsplit(rows, [2, 4, 14])
        return Detections(np.hstack([corners, corners + sizes]), scores[:, 0])

    def by_yunet(self, image: Pixels, has_animals: bool = False) -> Scene:
        found = self.detect(image)
        if not (has_animals and len(found.boxes)):
            return self.by_boxes(image, found.boxes, found.scores >= _SURE)
        is_doubtful = self.guide.align(Picture.of(image), found.boxes).scores > _MAYBE_HUMAN
        is_doubtful |= box_sides(found.boxes) < _BYSTANDER * len(image)
        scene = self.by_boxes(image, found.boxes[is_doubtful], np.zeros(is_doubtful.sum(), bool))
        is_lifelike = not is_doubtful.any() and found.scores.max() >= _LIFELIKE
        return scene._replace(weight=_LIFELIKE_WEIGHT) if is_lifelike else scene

    def by_two_looks(self, image: Pixels) -> Scene:
        """YuNet's mistakes seldom recur in the mirror image, so a lower score makes a sure face."""
        found, twins = self.detect(image), self.detect(image[:, ::-1])
        mirrored = twins.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (image.shape[1], 0) * 2
        is_twin = near_boxes(found.boxes[:, None], mirrored)
        twins_scores = (is_twin * twins.scores).max(axis=1, initial=0)
        unpaired = mirrored[~is_twin.any(axis=0)]
        is_sure = np.pad(np.minimum(found.scores, twins_scores) >= _SURE_TWICE, (0, len(unpaired)))
        return self.by_boxes(image, np.vstack([found.boxes, unpaired]), is_sure)

    def by_boxes(self, image: Pixels, boxes: Floats, is_sure: Flags) -> Scene:
        """A face that the guide cannot align gets the usual square for its box."""
        heights = box_sides(boxes)
        centres = box_centres(boxes) + heights[:, None] * (0, _USUAL_DROP)
        squares = Squares.upright(centres, _USUAL_SIDE * heights)
        if len(tried := np.flatnonzero(is_sure & (squares.sides >= _SMALLEST_ALIGNED))):
            alignment = self.guide.align(Picture.of(image), squares[tried].boxes)
            state = alignment.state
            points = state.points(self.guide.shape_model)
            is_good = (alignment.scores > _LEAST_SCORE) & near_boxes(
                boxes[tried], face_boxes(points)
            )
            windows, good = windows_round(points, state.roll, 1.0)[is_good], tried[is_good]
            squares.centres[good], squares.sides[good] = windows[:, :2], np.hypot(*windows[:, 2:].T)
            squares.yaws[good], squares.rolls[good] = state.yaw[is_good], state.roll[is_good]
        return Scene.of(image, squares[is_sure], squares[~is_sure])


def faces_in(scenes: list[Scene], guide: Cascade, smallest: float) -> Faces:
    """Each face of `smallest` pixels or more, cut out, as the guide sees it."""
    images, boxes = [], []
    for scene in scenes:
        if len(large := scene.faces[scene.faces.sides >= smallest]):
            photo = scene.decode()
            for box in large.boxes:
                cutout = cut_out(photo, box)
                images.append(cutout.image)
                boxes.append(cutout.zoom * (box - np.tile(cutout.corner, 2)))
    return guess(guide, images, np.array(boxes)).faces
