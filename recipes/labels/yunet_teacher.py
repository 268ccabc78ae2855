"""Whole photos for the detector, model-labelled by YuNet."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.training.data.faces import Faces
from recipes.data.scenes import Scene, Squares, scene_photos

_LONGEST_SIDE = 448  # pixels that a photo is reduced to
# YuNet's scores: from which a face is doubtful, is sure, and is sure enough to fit the mapping on.
_DOUBTFUL, _SURE, _CERTAIN = 0.4, 0.7, 0.78
# It takes many animals for faces. In their photos, all but the surest finds count as background.
_SURE_AMONG_ANIMALS = 0.87
_ANIMALS = "n01", "n020", "n021", "n022", "n023", "n024", "n025", "n026"  # WordNet's ranges
_PADDING = 40  # pixels below and beside a tight crop, as YuNet misses a face that fills the image


class Detections(NamedTuple):
    """YuNet's n faces, in pixels."""

    centres: Floats
    """(n,2)"""
    sizes: Floats
    """(n,2): each box's width and height."""
    points: Floats
    """(n,5,2): the eyes, the nose and the corners of the mouth."""
    scores: Floats

    @property
    def sides(self) -> Floats:
        return self.sizes.max(axis=1)

    def features(self) -> Floats:
        """(n,13): the sizes and the points in sides of the box, and a constant."""
        from_centre = (self.points - self.centres[:, None]).reshape(len(self.scores), 10)
        lengths = np.hstack([self.sizes, from_centre]) / self.sides[:, None]
        return np.column_stack([lengths, np.ones(len(lengths))])


class YuNetTeacher:
    """YuNet, and a linear mapping from its box and five points to our square and the yaw."""

    def __init__(self, weights: Path, faces: Faces) -> None:
        """Learn the mapping from faces whose square and yaw are known."""
        import cv2  # Only the recipes that use this teacher need OpenCV.

        self.yunet = cv2.FaceDetectorYN.create(str(weights), "", (320, 320), _DOUBTFUL)
        features, targets = [], []
        boxes, yaws = tight_boxes(faces.points), faces.projection.yaw
        for image, box, yaw in zip(faces.images, boxes, yaws, strict=True):
            found = self.detect(np.pad(image, ((0, _PADDING), (0, _PADDING), (0, 0))))
            if len(found.scores) == 1 and found.scores[0] > _CERTAIN:
                (centre,), (side,) = found.centres, found.sides
                features.append(found.features())
                targets.append([*(box_centres(box) - centre) / side, box_sides(box) / side, yaw])
        self.mapping, *_ = np.linalg.lstsq(np.concatenate(features), np.array(targets))

    def detect(self, image: Pixels) -> Detections:
        height, width = image.shape[:2]
        self.yunet.setInputSize((width, height))
        _, rows = self.yunet.detect(np.ascontiguousarray(image[..., ::-1]))
        rows = np.empty((0, 15)) if rows is None else rows
        corners, sizes, points, scores = np.hsplit(rows, [2, 4, 14])
        return Detections(corners + sizes / 2, sizes, points.reshape(-1, 5, 2), scores[:, 0])

    def squares(self, found: Detections) -> Squares:
        shift_x, shift_y, growth, yaws = (found.features() @ self.mapping).T
        shifts = np.column_stack([shift_x, shift_y]) * found.sides[:, None]
        return Squares(found.centres + shifts, growth * found.sides, yaws)

    def label(self, image: Pixels, has_animals: bool = False) -> Scene:
        found = self.detect(image)
        squares = self.squares(found)
        if has_animals:
            return Scene(image, squares[found.scores >= _SURE_AMONG_ANIMALS], Squares.none())
        is_sure = found.scores >= _SURE
        return Scene(image, squares[is_sure], squares[~is_sure])


def labelled_scenes(data: Path, photos: Path, teacher: YuNetTeacher) -> list[Scene]:
    """All of `scene_photos`, reduced and labelled."""
    scenes = []
    for name, pixels in scene_photos(data, photos):
        image = Image.fromarray(pixels)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        scenes.append(teacher.label(np.asarray(image), has_animals=name.startswith(_ANIMALS)))
    return scenes
