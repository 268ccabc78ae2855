"""Train the classifiers that find each point, for every level and view (MVFA, section 6.1)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.asm.haar import PLANES, REACH, REGION, plane_axes, planes_of
from pifa.asm.views import FACE_SIDE
from pifa.geometry.shape_model import ShapeModel, farthest_points
from pifa.imaging.picture import Picture
from pifa.storage.files import replacing
from pifa.training.asm.shapes import TO_COMPLEX, ViewShapes
from pifa.training.asm.stumps import Patches, boost
from pifa.training.checkpoints import resuming
from pifa.training.data.starts import bounded_normal
from pifa.training.progress import Progress

_STUMPS = 160  # in each classifier
_CROPS = 1500, 6000  # for a view, at least and at most. Few faces are each cropped many times
_MIN_SEEN = 0.4  # the share of a view's faces that must show a point, for it to get a classifier
_NEGATIVES = 5  # patches beside the point, for each one on it
_NEGATIVE_DISTANCES = 2.0, 1.3 * REACH  # pixels: to about the corners of the search area


class Level(NamedTuple):
    """One level of the coarse-to-fine search."""

    face_side: int
    """Pixels."""
    points: int
    """How many are searched for."""
    scale_error: float
    """The standard deviation of a crop's log size: how far off the level before may leave it."""
    roll_error: float
    """The same for its angle, in degrees."""


LEVELS = (
    Level(face_side=22, points=24, scale_error=0.12, roll_error=13),
    Level(face_side=38, points=40, scale_error=0.06, roll_error=6),
    Level(face_side=68, points=68, scale_error=0.04, roll_error=3),
)


class Classifiers(NamedTuple):
    """For L levels and C views. The first three fields are like those of `Views`."""

    owners: Integers
    """(L,C,T)"""
    stumps: Integers
    bias: Floats
    done: Flags
    """(L,C): which have been trained."""


class _Crops(NamedTuple):
    planes: Pixels
    """(m,PLANES,size,size)"""
    points: Floats
    """(m,T,2), in the planes."""
    seen: Flags
    """(m,T)"""


def crop_sizes(views: list[ViewShapes]) -> Integers:
    """(L,): the side in pixels that holds every view's points, and the search round each."""
    radius = max(np.abs(view.mean).max() for view in views) / FACE_SIDE
    return np.array([round(2 * radius * level.face_side) + REGION for level in LEVELS])


def train_classifiers(
    views: list[ViewShapes],
    model: ShapeModel,
    seed: int,
    checkpoint: Path | None,
    progress: Progress,
) -> Classifiers:
    """Train them all, or those that are left after the checkpoint if it exists."""
    trained, sizes = _untrained(len(views), model.tracked), crop_sizes(views)
    if checkpoint and checkpoint.exists():
        with resuming(checkpoint), np.load(checkpoint) as file:
            trained = Classifiers(**file)

    for level_index, view_index in np.argwhere(~trained.done):
        level, view, at = LEVELS[level_index], views[view_index], (level_index, view_index)
        rng, size = np.random.default_rng([seed, *at]), int(sizes[level_index])
        usable = np.flatnonzero(view.seen.mean(axis=0) > _MIN_SEEN)
        sites = usable[farthest_points(model.mean[usable], level.points)]
        crops = _crops(view, level, size, rng)
        for i, site in enumerate(sites):
            share_done = (trained.done.sum() + i / len(sites)) / trained.done.size
            progress("Training the classifiers", share_done, None)
            patches = _patches(crops.points[:, site], crops.seen[:, site], size, rng)
            trained.stumps[at][i], trained.bias[at][i] = boost(crops.planes, patches, _STUMPS)
        del crops  # They take a gigabyte, and the next ones are about to be made.
        trained.owners[at][sites], trained.done[at] = np.arange(len(sites)), True
        if checkpoint:
            with replacing(checkpoint) as partial, partial.open("wb") as output:
                np.savez(output, **trained._asdict())
    return trained


def _untrained(views: int, tracked: int) -> Classifiers:
    shape, most = (len(LEVELS), views), max(level.points for level in LEVELS)
    return Classifiers(
        owners=np.full((*shape, tracked), -1),
        stumps=np.zeros((*shape, most, _STUMPS, 4), np.int16),
        bias=np.zeros((*shape, most)),
        done=np.zeros(shape, bool),
    )


def _crops(view: ViewShapes, level: Level, size: int, rng: np.random.Generator) -> _Crops:
    """The view's faces as the search will see them: upright, but a little turned and scaled."""
    faces, mean = len(view.points), view.mean @ TO_COMPLEX
    chosen = np.resize(rng.permutation(faces), np.clip(faces, *_CROPS))
    points, count = view.points[chosen], len(chosen)

    # As complex numbers: what takes the view's mean shape to each face, and then its error.
    scale_and_roll = (points @ TO_COMPLEX) @ mean.conj() / np.vdot(mean, mean)
    deviations = level.scale_error, np.radians(level.roll_error) * 1j
    errors = np.exp(bounded_normal((count, 2), rng) @ deviations)
    top_edges = scale_and_roll * errors * FACE_SIDE * size / level.face_side
    # A shift of up to one of the crop's pixels puts the points anywhere on its grid.
    pixel = np.abs(top_edges)[:, None] / size
    centres = points.mean(axis=1) + pixel * rng.uniform(-1, 1, (count, 2))
    windows = np.column_stack([centres, top_edges.real, top_edges.imag])

    planes, to_planes = np.empty((count, PLANES, size, size), np.uint8), np.empty((count, 2, 2))
    for i, (face, window) in enumerate(zip(chosen, windows, strict=True)):
        picture = Picture.of(np.ascontiguousarray(view.faces.images[face]))
        planes[i] = planes_of(picture.pixels, picture.bgr, window, size, False)
        to_planes[i], _ = plane_axes(window, size, False)
    return _Crops(planes, (points - centres[:, None]) @ to_planes + size / 2, view.seen[chosen])


def _patches(points: Floats, seen: Flags, size: int, rng: np.random.Generator) -> Patches:
    """For each crop that shows its one of the (m,2) points, a patch on it and some beside it."""
    crops = np.flatnonzero(seen).repeat(1 + _NEGATIVES)
    positive = np.arange(len(crops)) % (1 + _NEGATIVES) == 0
    # Distances are uniform, so the negatives are densest near the point, where they are hardest.
    distances = rng.uniform(*_NEGATIVE_DISTANCES, len(crops))
    steps = distances * np.exp(2j * np.pi * rng.random(len(crops))) * ~positive
    middles = np.rint(points[crops] + np.column_stack([steps.real, steps.imag]))
    return Patches(crops, middles.clip(REACH, size - REACH - 1).astype(int), positive)
