"""Masked and blurred faces in crowds, from Roboflow's Face Detection set.

People drew its boxes. Its training photos were stretched square and turned at random, which is
undone here. The faces' poses are model-labelled, roughly, from YuNet's five points.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pifa.arrays import Flags, Floats, Pixels
from pifa.geometry.contour import fixed_paths
from pifa.geometry.fitting import Labelling, fit_faces
from pifa.geometry.scheme import FROM_68
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_sides, tight_boxes
from pifa.training.data.cutting import NON_FACE_ZOOM, non_face_tile
from pifa.training.data.faces import Faces
from recipes.data.scenes import Scene, Squares
from recipes.labels.yunet_teacher import YuNetTeacher

_FRAMES_OF_A_CLIP = 12  # at most, since they are much alike
_CLIP_MARKS = "mp4", "mov", "youtube"  # in the name of a video's frame
_SURE_FACES_POWER = 8  # of the scores that choose a photo's turn, so that sure faces decide
_USUAL_ASPECT, _STRETCHES = 1.25, (0.55, 1.8)  # a face's box, height over width; what is undone
_PHOTO_SIDE = 480  # pixels, as the geometric mean of its width and height
# A square's side beside the height of a drawn box: at least to be its face, and as a rule.
_MIN_SIDE, _USUAL_SIDE = 0.45, 0.8
_MIN_SCORE, _MIN_SCORE_FOR_POSE = 0.5, 0.6  # these are low, as a drawn box confirms the face
_SMALLEST_FOR_POSE, _TILE = 20, 96  # pixels
_POINT_NOISE = 6.0  # mm
_MAX_SIZE_ERROR = 0.2  # five points can fit a head of absurd size


class Crowds(NamedTuple):
    scenes: list[Scene]
    faces: Faces


class _Photo(NamedTuple):
    """With its n drawn boxes."""

    image: Pixels
    centres: Floats
    """(n,2)"""
    sizes: Floats
    """(n,2)"""

    def holds(self, squares: Squares) -> Flags:
        """(m,n): whether each square is the face in each box."""
        is_inside = (np.abs(squares.centres[:, None] - self.centres) < self.sizes / 2).all(axis=2)
        return is_inside & (squares.sides[:, None] > _MIN_SIDE * self.sizes[:, 1])


def crowd_scenes(folder: Path, teacher: YuNetTeacher, model: ShapeModel) -> Crowds:
    """A face is sure if YuNet finds it in a drawn box. All other finds and boxes are doubtful."""
    scenes, tiles, five_points = [], [], []
    for path in _photo_paths(folder):
        photo = _restored(path, teacher)
        found = teacher.detect(photo.image)
        squares = teacher.squares(found)
        in_box = photo.holds(squares)
        is_sure = in_box.any(axis=1) & (found.scores > _MIN_SCORE)
        boxes = Squares(photo.centres, _USUAL_SIDE * photo.sizes[:, 1], np.zeros(len(photo.sizes)))
        doubtful = Squares.concatenate([squares[~is_sure], boxes[~in_box.any(axis=0)]])
        scenes.append(Scene(photo.image, squares[is_sure], doubtful))

        has_pose = (squares.sides >= _SMALLEST_FOR_POSE) & (found.scores > _MIN_SCORE_FOR_POSE)
        for i in np.flatnonzero(is_sure & has_pose):
            centre, side = squares.centres[i], squares.sides[i]
            tiles.append(tile := non_face_tile(photo.image, centre, side, _TILE))
            from_middle = (found.points[i] - centre) * len(tile) / (NON_FACE_ZOOM * side)
            five_points.append(from_middle + (len(tile) - 1) / 2)
    return Crowds(scenes, _fitted(tiles, np.array(five_points), model))


def _photo_paths(folder: Path) -> Iterator[Path]:
    """One of the set's altered copies of each photo, and only some frames of each video."""
    clips = defaultdict(dict)
    for path in sorted((folder / "train/images").glob("*.jpg")):
        name, _, _ = path.name.partition(".rf.")
        is_frame = any(mark in name for mark in _CLIP_MARKS)
        clips[name.rpartition("-")[0] if is_frame else name][name] = path
    for frames in clips.values():
        yield from list(frames.values())[:: len(frames) // _FRAMES_OF_A_CLIP + 1]


def _restored(path: Path, teacher: YuNetTeacher) -> _Photo:
    """At the turn in which YuNet is surest of faces, and stretched to give them a usual shape."""
    labels = path.parents[1] / "labels" / path.with_suffix(".txt").name
    rows = [
        fields for fields in map(str.split, labels.read_text().splitlines()) if len(fields) == 5
    ]
    # A row is a class, and a box's centre and size as shares of the photo's.
    _, centres, sizes = np.hsplit(np.array(rows, float).reshape(-1, 5), [1, 3])

    image, turns, sureness = Image.open(path).convert("RGB"), [], []
    for _ in range(4):
        image, sizes = image.rotate(90), sizes[:, ::-1]
        centres = np.column_stack([centres[:, 1], 1 - centres[:, 0]])
        scores = teacher.detect(np.asarray(image.reduce(2))).scores
        turns.append(_Photo(np.asarray(image), centres, sizes))
        sureness.append((scores**_SURE_FACES_POWER).sum())
    upright = turns[np.argmax(sureness)]

    widths, heights = upright.sizes.T
    stretch = np.median(heights / widths) / _USUAL_ASPECT if rows else 1
    size = np.rint(_PHOTO_SIDE * np.clip(stretch, *_STRETCHES) ** np.array([0.5, -0.5])).astype(int)
    resized = Image.fromarray(upright.image).resize(tuple(size))
    return _Photo(np.asarray(resized), upright.centres * size, upright.sizes * size)


def _fitted(tiles: list[Pixels], five_points: Floats, model: ShapeModel) -> Faces:
    labelling = Labelling(
        mean=FROM_68[5] @ model.mean[: model.landmarks],
        basis=(FROM_68[5] @ model.basis[:, : model.landmarks]).astype(np.float32),
        paths=fixed_paths(np.arange(5), 2),
        offsets=np.zeros((5, 3)),
        noise=np.full(5, _POINT_NOISE),
    )
    state = fit_faces(labelling, five_points).state
    shapes = model.shapes(state.coefficients)
    faces = Faces.unlabelled(tiles, state.projection, shapes, model.landmarks)
    expected_sides = np.array([len(tile) for tile in tiles]) / NON_FACE_ZOOM
    size_errors = np.abs(box_sides(tight_boxes(faces.points)) / expected_sides - 1)
    return faces.take(np.flatnonzero(size_errors < _MAX_SIZE_ERROR))
