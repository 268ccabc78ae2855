"""Masked and blurred faces in crowds, from Roboflow's Face Detection set.

People drew its boxes. Its training photos were stretched square and turned at random, which is
undone here. The faces' poses are model-labelled, roughly, from YuNet's five points.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.geometry.fitting import Labelling, fit_faces
from pifa.geometry.scheme import FROM_68
from pifa.geometry.shape_model import ShapeModel
from pifa.training.data.faces import Faces
from pifa.training.data.starts import NON_FACE_ZOOM, non_face_tile
from recipes.labels.yunet_teacher import Teacher
from recipes.training.scene_batches import Scene

FROM_ONE_CLIP = 12
USUAL_ASPECT = 1.25  # a face's box, height over width
SMALLEST, TILE = 20, 96


def _upright(path: Path, teacher: Teacher) -> tuple[Pixels, Floats]:
    """The photo, and its boxes as x, y, width and height in pixels."""
    lines = (path.parents[1] / "labels" / path.with_suffix(".txt").name).read_text().splitlines()
    boxes = np.array([own for own in map(str.split, lines) if len(own) == 5], float).reshape(-1, 5)[
        :, 1:
    ]
    photo, turned = Image.open(path).convert("RGB"), []
    for _ in range(4):
        photo, boxes = photo.rotate(90), boxes[:, [1, 0, 3, 2]] * (1, -1, 1, 1) + (0, 1, 0, 0)
        scores = teacher.detect(np.asarray(photo.reduce(2)))[:, -1]
        turned.append(((scores**8).sum(), photo, boxes))
    _, photo, boxes = max(turned, key=lambda own: own[0])
    aspect = np.median(boxes[:, 3] / boxes[:, 2]) / USUAL_ASPECT if len(boxes) else 1
    size = np.rint(480 * np.clip(aspect, 0.55, 1.8) ** np.array([0.5, -0.5])).astype(int)
    return np.asarray(photo.resize(tuple(size))), boxes * np.tile(size, 2)


def crowd_scenes(folder: Path, teacher: Teacher, model: ShapeModel) -> tuple[list[Scene], Faces]:
    clips = defaultdict(dict)
    for path in sorted((folder / "train/images").glob("*.jpg")):
        name = path.name.partition(".rf.")[0]
        clips[
            name.rpartition("-")[0]
            if any(own in name for own in ("mp4", "mov", "youtube"))
            else name
        ][name] = path
    scenes, tiles, marks = [], [], []
    for clip in clips.values():
        for path in [*clip.values()][:: len(clip) // FROM_ONE_CLIP + 1]:
            image, boxes = _upright(path, teacher)
            found = teacher.detect(image)
            rows = teacher.rows(found)
            inside = (np.abs(rows[:, None, :2] - boxes[:, :2]) < boxes[:, 2:] / 2).all(axis=2)
            inside &= rows[:, 2:3] > 0.45 * boxes[:, 3]
            sure, unseen = inside.any(axis=1) & (found[:, -1] > 0.5), boxes[~inside.any(axis=0)]
            scenes.append(
                Scene(
                    image, rows[sure], np.r_[rows[~sure], unseen[:, [0, 1, 3, 3]] * (1, 1, 0.8, 0)]
                )
            )
            for row, own in zip(rows[sure], found[sure], strict=True):
                if row[2] >= SMALLEST and own[-1] > 0.6:
                    tiles.append(tile := non_face_tile(image, row[:2], row[2], TILE))
                    marks.append(
                        (own[4:14].reshape(5, 2) - row[:2]) * len(tile) / (NON_FACE_ZOOM * row[2])
                        + (len(tile) - 1) / 2
                    )
    return scenes, _fitted(tiles, np.array(marks), model)


def _fitted(tiles: list[Pixels], five: Floats, model: ShapeModel) -> Faces:
    paths, basis = (
        np.arange(5)[:, None].repeat(2, axis=1),
        (FROM_68[5] @ model.basis[:, :68]).astype(np.float32),
    )
    fit = fit_faces(
        Labelling(FROM_68[5] @ model.mean[:68], basis, paths, np.zeros((5, 3)), np.full(5, 6.0)),
        five,
    )
    unknown, shapes = np.full((len(tiles), 68), np.nan), model.shapes(fit.state.coefficients)
    faces = Faces(
        images=tiles,
        projection=fit.state.projection,
        shapes=shapes,
        contour_points=np.dstack([unknown] * 2),
        turned=unknown,
        covered=unknown,
        boxes=unknown[:, :4],
        photos=np.arange(len(tiles)),
    )
    sides = np.ptp(faces.points, axis=1).max(axis=1) * NON_FACE_ZOOM / [*map(len, tiles)]
    return faces.take(np.flatnonzero(np.abs(sides - 1) < 0.2))  # five points can fit absurdly
