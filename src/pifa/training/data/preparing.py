"""From labels and photos to what every method learns from: small crops with 3D labels."""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.cascade import Cascade
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import best_labelling, fit_faces, with_built_in
from pifa.geometry.shape_model import ShapeModel, built_in_part
from pifa.geometry.state import Projection
from pifa.geometry.visibility import turned_logits
from pifa.geometry.windows import box_centres, box_sides, face_boxes, near_boxes
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.readers.labels.labels import Labels
from pifa.training.data.augment import crop_of
from pifa.training.data.checks import (
    check_on_faces,
    find_faults,
    usable_faces,
    without_stray_points,
)
from pifa.training.data.faces import Faces
from pifa.training.data.matching import Layout
from pifa.training.data.starts import non_face_tile
from pifa.training.progress import Progress

_FACE, _CONTEXT = 96, 2.0  # a face's side in pixels at most, and its crop's as a multiple
_SMALLEST_FACE = 12
_NON_FACES, _TILE = 2000, 112
_GUIDE_NOISE = 10.0  # mm: a model's points say little beside a label, but settle what none does


class Prepared(NamedTuple):
    layout: Layout
    faces: Faces
    non_faces: list[Pixels]
    kept: Integers
    """Which of the labels each face is."""


def prepare(
    labels: Labels, layout: Layout, teacher: Model, progress: Progress, rng: np.random.Generator
) -> Prepared:
    """Fit the labels (Eq. 5), leave out those that are wrong, and cut the faces out."""
    scheme, model = layout.scheme, layout.model
    labelling = best_labelling(model, labels.points, layout.noise)
    progress("Fitting the labels", 0, None)
    fit = fit_faces(labelling, labels.points)
    faults = find_faults(labels, scheme, model, labelling, fit)
    projection, shapes = fit.state.projection, model.shapes(fit.state.coefficients)
    turned, covered = _hidden(model, projection, shapes, labels)
    groups = {group: i for i, group in enumerate(dict.fromkeys(labels.groups))}
    photos = np.array([groups[group] for group in labels.groups])

    boxes = face_boxes(projection.project(shapes))
    corners, zooms = np.zeros((len(labels), 2)), np.zeros(len(labels))
    images, tiles = [np.empty((0, 0, 3), np.uint8)] * len(labels), []
    for done, (pixels, in_photo) in enumerate(labels.photos()):
        progress("Reading the photos", done / len(labels), None)
        for i in set(in_photo) - faults.keys():
            if cause := _misplaced(boxes[i], pixels):
                faults[i] = cause
            else:
                images[i], corners[i], zooms[i] = _cut(pixels, boxes[i])
        tiles += _non_faces(pixels, boxes[in_photo], rng.poisson(_NON_FACES / len(labels)), rng)

    kept = usable_faces(labels, faults)
    check_on_faces(labels.take(kept), boxes[kept], teacher)
    points = without_stray_points(labels, scheme, fit, kept)
    if not sliding_points(labelling.paths).any() and (jaw := sliding_points(model.paths)).any():
        # The labels are fixed on the head, so they say nothing of the outline.
        points[:, jaw] = np.nan
        layout = layout._replace(
            model=model._replace(contour_offsets=model.contour_offsets * jaw[:, None])
        )
    given = np.where(near_boxes(labels.boxes, boxes)[:, None], labels.boxes, np.nan)

    def in_crops(points: Floats) -> Floats:
        return (points - corners[:, None]) * zooms[:, None, None]

    faces = Faces(
        images=images,
        projection=projection.shifted(-corners).zoomed(zooms),
        shapes=shapes,
        contour_points=in_crops(points),
        turned=turned,
        covered=covered,
        boxes=in_crops(given.reshape(-1, 2, 2)).reshape(-1, 4),
        photos=photos,
    )
    return Prepared(layout, faces.take(kept), tiles, kept)


def guided(faces: Faces, labels: Labels, layout: Layout, guide: Cascade) -> Faces:
    """Fitted again, also to a model's points: a few labels leave a head's pose and shape open."""
    model, guesses = layout.model, []
    for image, box in zip(faces.images, face_boxes(faces.points), strict=True):
        alignment = guide.align(Picture.of(image), box[None])
        guess = built_in_part(alignment.state.points(guide.shape_model))
        guesses.append(np.where(alignment.scores > 0.5, guess, np.nan))
    labelling = best_labelling(model, faces.contour_points, layout.noise)
    labelling = with_built_in(labelling, model, _GUIDE_NOISE)
    points = np.hstack([faces.contour_points, np.concatenate(guesses)])
    state = faces.projection.with_shape(model.coefficients_of(faces.shapes))
    for _ in range(2):  # each fit from an earlier one takes only a few steps
        state = fit_faces(labelling, points, state).state
    projection, shapes, failed = state.projection, model.shapes(state.coefficients), ~state.known
    projection[failed], shapes[failed] = faces.projection[failed], faces.shapes[failed]
    turned, covered = _hidden(model, projection, shapes, labels)
    return faces._replace(projection=projection, shapes=shapes, turned=turned, covered=covered)


def _hidden(
    model: ShapeModel, projection: Projection, shapes: Floats, labels: Labels
) -> tuple[Floats, Floats]:
    """`Faces.turned` and `Faces.covered`. A point that is labelled and not marked can be seen."""
    hidden, placed = labels.visible < 0.5, np.isfinite(labels.points[..., 0])
    heads = zip(shapes, projection.rotation, strict=True)
    logits = np.array([turned_logits(shape, rotation, model.normals) for shape, rotation in heads])
    turned = (logits[:, : placed.shape[1]] > 0) | (hidden & ~placed)
    return 1.0 * turned, np.where(placed & ~turned, hidden, np.nan)


def _misplaced(box: Floats, pixels: Pixels) -> str | None:
    (x, y), side, (height, width) = box_centres(box), box_sides(box), pixels.shape[:2]
    if side < _SMALLEST_FACE:
        return f"the face is only {side:.2g} pixels high. Are the points in pixels?"
    if not (0 <= x < width and 0 <= y < height and side < 3 * max(height, width)):
        return f"the face, at ({x:.0f}, {y:.0f}), is not within its {width} x {height} image"
    return None


def _cut(pixels: Pixels, box: Floats) -> tuple[Pixels, Floats, float]:
    """The face's surroundings, and a corner and a zoom: a point p is at zoom (p - corner) there."""
    step = max(float(box_sides(box)) / _FACE, 1.0)
    reach, ends = _CONTEXT * box_sides(box) / 2, np.array(pixels.shape[1::-1])
    start = np.maximum(np.rint(box_centres(box) - reach), 0)
    width, height = np.maximum(
        (np.minimum(box_centres(box) + reach, ends) - start) // step, 1
    ).astype(int)
    size, (left, top) = max(width, height), start + (step - 1) / 2
    middle = step * (size - 1) / 2
    crop = crop_of(pixels, np.array([left + middle, top + middle, step * size, 0]), size)
    return crop[:height, :width].copy(), np.array([left, top]), 1 / step


def _non_faces(pixels: Pixels, boxes: Floats, count: int, rng: np.random.Generator) -> list[Pixels]:
    """Tiles of the background, and of parts of faces."""
    ends, tiles = np.array(pixels.shape[1::-1]), []
    for _ in range(count):
        side = ends.min() * math.exp(rng.uniform(-2.3, -0.5))
        centre = rng.uniform(side / 2, ends - side / 2)
        apart, sides = np.abs(box_centres(boxes) - centre).max(axis=1), box_sides(boxes)
        if (
            side >= _SMALLEST_FACE
            and not ((apart < 0.7 * np.maximum(sides, side)) & (side > 0.35 * sides)).any()
        ):
            tiles.append(non_face_tile(pixels, centre, side, _TILE))
    return tiles
