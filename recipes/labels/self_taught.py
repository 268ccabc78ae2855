"""Faces model-labelled by a cascade, as the mean of several looks at each."""

from pathlib import Path

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Integers, Pixels
from pifa.cascade.cascade import Cascade
from pifa.geometry.state import Projection
from pifa.geometry.windows import box_sides, tight_boxes
from pifa.imaging.picture import Picture
from pifa.training.data.faces import Faces
from pifa.training.data.starts import jittered

LOOKS = 3  # at a face, and as many at its mirror image
SMALL, SMALL_BOX = 112, (16.0, 24.0, 96.0, 104.0)
MAX_DOUBT = 0.05


def _look(guide: Cascade, images: list[Pixels], boxes: Floats, rng: np.random.Generator) -> Faces:
    model, axes, translations, coefficients, outlines = guide.shape_model, [], [], [], []
    for image, box in zip(images, boxes, strict=True):
        starts = jittered(np.tile(box, (LOOKS, 1)), np.full(LOOKS, 0.5), rng)
        alignment = guide.align(Picture.of(np.ascontiguousarray(image)), starts)
        state = alignment.state
        axes.append(state.axes.mean(axis=0))
        translations.append(state.translation.mean(axis=0))
        coefficients.append(state.coefficients.mean(axis=0))
        outlines.append((state.contour_points(model) + alignment.details["move"]).mean(axis=0))
    unknown = np.full((len(images), model.landmarks), np.nan)
    return Faces(
        images=images,
        projection=Projection.from_axes(np.array(axes), np.array(translations)),
        shapes=model.shapes(np.array(coefficients)),
        contour_points=np.array(outlines),
        turned=unknown,
        covered=unknown,
        boxes=boxes,
        photos=np.arange(len(boxes)),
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
    means = faces._replace(
        projection=Projection.from_axes(
            (faces.projection.axes + twins.projection.axes) / 2,
            (faces.projection.translation + twins.projection.translation) / 2,
        ),
        shapes=(faces.shapes + twins.shapes) / 2,
        contour_points=(faces.contour_points + twins.contour_points) / 2,
    )
    return means, apart / box_sides(tight_boxes(faces.points))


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
