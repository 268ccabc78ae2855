"""Faces that are model-labelled by a cascade, as the mean of several alignments of each."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.cascade import Cascade
from pifa.geometry.state import Projection
from pifa.geometry.windows import box_sides, tight_boxes
from pifa.imaging.picture import Picture
from pifa.training.data.faces import Faces
from pifa.training.data.starts import jittered

_STARTS, _SPREAD = 3, 0.5  # on a face, and as many on its mirror image; their roughness
_FAIRFACE_BOX = 16.0, 24.0, 96.0, 104.0  # where its reduced photos have their face
_MAX_DOUBT = 0.05


class Guesses(NamedTuple):
    faces: Faces
    doubts: Floats
    """(n,): how far each face's points are from those found in its mirror image, over its side."""


def guess(guide: Cascade, images: list[Pixels], boxes: Floats, mirror: Integers) -> Guesses:
    """The mean of what the guide finds in each image and in its mirror image."""
    rng, widths = np.random.default_rng(0), np.array([image.shape[1] for image in images])
    faces = _mean_alignments(guide, images, boxes, rng)
    flipped, flipped_boxes = (
        [image[:, ::-1] for image in images],
        faces.mirrored(mirror, widths).boxes,
    )
    twins = _mean_alignments(guide, flipped, flipped_boxes, rng).mirrored(mirror, widths)
    means = faces._replace(
        projection=Projection.from_axes(
            (faces.projection.axes + twins.projection.axes) / 2,
            (faces.projection.translation + twins.projection.translation) / 2,
        ),
        shapes=(faces.shapes + twins.shapes) / 2,
        contour_points=(faces.contour_points + twins.contour_points) / 2,
    )
    apart = np.linalg.norm(faces.points - twins.points, axis=2).mean(axis=1)
    return Guesses(means, apart / box_sides(tight_boxes(faces.points)))


def sure_faces(guide: Cascade, images: list[Pixels], mirror: Integers) -> Faces:
    """Of pictures that are framed like FairFace's, those that agree with their mirror image."""
    guesses = guess(guide, images, np.tile(_FAIRFACE_BOX, (len(images), 1)), mirror)
    faces = guesses.faces.take(np.flatnonzero(guesses.doubts < _MAX_DOUBT))
    # They teach only pose and shape. The fine details are left to labels that people made.
    return faces._replace(contour_points=np.full_like(faces.contour_points, np.nan))


def _mean_alignments(
    guide: Cascade, images: list[Pixels], boxes: Floats, rng: np.random.Generator
) -> Faces:
    model, axes, translations, coefficients, contours = guide.shape_model, [], [], [], []
    for image, box in zip(images, boxes, strict=True):
        starts = jittered(np.tile(box, (_STARTS, 1)), np.full(_STARTS, _SPREAD), rng)
        alignment = guide.align(Picture.of(np.ascontiguousarray(image)), starts)
        state = alignment.state
        axes.append(state.axes.mean(axis=0))
        translations.append(state.translation.mean(axis=0))
        coefficients.append(state.coefficients.mean(axis=0))
        contours.append((state.contour_points(model) + alignment.details["move"]).mean(axis=0))
    projection = Projection.from_axes(np.array(axes), np.array(translations))
    faces = Faces.unlabelled(
        images, projection, model.shapes(np.array(coefficients)), model.landmarks
    )
    return faces._replace(contour_points=np.array(contours), boxes=boxes)
