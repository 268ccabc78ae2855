"""Faces model-labelled by a cascade, as the mean of several looks at each."""

from pathlib import Path

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.cascade import Cascade
from pifa.cascade.regressor import MOVE_X, MOVE_Y
from pifa.geometry.contour import contours
from pifa.geometry.fitted import fitted_shapes
from pifa.geometry.windows import box_sides, tight_boxes
from pifa.imaging.picture import Picture
from pifa.training.data.faces import Faces
from pifa.training.data.starts import jittered

LOOKS = 3  # at a face, and as many at its mirror image
SMALL, SMALL_BOX = 112, (16.0, 24.0, 96.0, 104.0)
MAX_DOUBT = 0.05


def _look(guide: Cascade, images: list[Pixels], boxes: Floats, rng: np.random.Generator) -> Faces:
    found, model = [], guide.shape_model
    for image, box in zip(images, boxes, strict=True):
        starts = jittered(np.tile(box, (LOOKS, 1)), np.full(LOOKS, 0.5), rng)
        estimate, update, _ = guide.align(Picture.of(np.ascontiguousarray(image)), starts)
        outline = contours(model, *estimate[:2]) + update.details[..., [MOVE_X, MOVE_Y]]
        found.append([own.mean(axis=0) for own in (*estimate[:2], outline)])
    projections, coefficients, outlines = map(np.array, zip(*found, strict=True))
    unknown, shapes = np.full(outlines.shape[:2], np.nan), fitted_shapes(model, coefficients)
    return Faces(
        images, projections, shapes, outlines, unknown, unknown, boxes, np.arange(len(boxes))
    )


def guess(
    guide: Cascade, images: list[Pixels], boxes: Floats, mirror: Integers
) -> tuple[Faces, Floats]:
    """The faces, and how far each differs from its mirror image's, over its side."""
    rng, widths = np.random.default_rng(0), np.array([image.shape[1] for image in images])
    faces = _look(guide, images, boxes, rng)
    twins = _look(
        guide, [image[:, ::-1] for image in images], faces.mirrored(mirror, widths).boxes, rng
    )
    twins = twins.mirrored(mirror, widths)
    apart = np.linalg.norm(faces.points - twins.points, axis=2).mean(axis=1)
    means = [(own + twin) / 2 for own, twin in zip(faces[1:4], twins[1:4], strict=True)]
    return Faces(images, *means, *faces[4:]), apart / box_sides(tight_boxes(faces.points))


def fairface_paths(folder: Path) -> list[Path]:
    """Training photos of every origin and age, many of them dark, small or blurred."""
    return sorted((folder / "train").glob("*.jpg"))


def read_small(path: Path) -> Pixels:
    return np.asarray(Image.open(path).convert("RGB").resize((SMALL, SMALL)))


def sure_faces(guide: Cascade, images: list[Pixels], mirror: Integers) -> Faces:
    """Of small pictures that their face fills, those that agree with their mirror image."""
    faces, doubts = guess(guide, images, np.tile(SMALL_BOX, (len(images), 1)), mirror)
    # The outline is left to other labels.
    faces = faces._replace(contour_points=np.full_like(faces.contour_points, np.nan))
    return faces.take(np.flatnonzero(doubts < MAX_DOUBT))
