"""Faces with the 3D labels that the trainers learn from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.blendshapes import BLENDSHAPE_MIRROR, BLENDSHAPES
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState, Projection
from pifa.training.data.symmetry import MIRROR


class Faces(NamedTuple):
    """n labelled faces. NaN stands for "not labelled"."""

    images: list[Pixels]
    """RGB, each holding little more than its face."""
    projection: Projection
    """The poses, fitted to the labels."""
    shapes: Floats
    """(n,T,3), fitted to the labels."""
    contour_points: Floats
    """(n,N,2): the labels themselves."""
    turned: Floats
    """(n,N): 1 where the head hides the point, else 0."""
    covered: Floats
    """(n,N): 1 where something else does, else 0."""
    irises: Floats
    """(n,2,2): the centres of the subject's right and left iris."""
    blendshapes: Floats
    """(n,51), from 0 to 1."""
    boxes: Floats
    """(n,4): the boxes that came with the labels."""
    photos: Integers
    """(n,): equal for faces that come from one photo."""

    @staticmethod
    def unlabelled(
        images: list[Pixels], projection: Projection, shapes: Floats, landmarks: int
    ) -> "Faces":
        """Faces of which only the pose and the shape are known, each from another photo."""
        count = len(images)
        return Faces(
            images=images,
            projection=projection,
            shapes=shapes,
            contour_points=np.full((count, landmarks, 2), np.nan),
            turned=np.full((count, landmarks), np.nan),
            covered=np.full((count, landmarks), np.nan),
            irises=np.full((count, 2, 2), np.nan),
            blendshapes=np.full((count, len(BLENDSHAPES)), np.nan),
            boxes=np.full((count, 4), np.nan),
            photos=np.arange(count),
        )

    @property
    def points(self) -> Floats:
        """(n,T,2): the fitted shapes in their images."""
        return self.projection.project(self.shapes)

    def state(self, model: ShapeModel) -> FaceState:
        """The poses, with the shapes as coefficients of this model."""
        return self.projection.with_shape(model.coefficients_of(self.shapes))

    def labels(self) -> dict[str, Any]:
        """Every field but the images, by name. Each is indexed by face."""
        return {name: field for name, field in self._asdict().items() if name != "images"}

    def take(self, chosen: Integers) -> "Faces":
        """The faces with these indices."""
        labels = {name: field[chosen] for name, field in self.labels().items()}
        return Faces(images=[self.images[i] for i in chosen], **labels)

    @staticmethod
    def concatenate(parts: Sequence["Faces"]) -> "Faces":
        """The faces of all the parts, in order."""
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in Faces._fields
            if name not in ("images", "projection")
        }
        return Faces(
            images=[image for part in parts for image in part.images],
            projection=Projection.concatenate([part.projection for part in parts]),
            **arrays,
        )

    def mirrored(self, mirror: Integers, widths: Floats) -> "Faces":
        """The labels for mirrored images of these widths. `mirror` pairs the tracked points.

        The images themselves stay as they are.
        """
        twins, last_columns = mirror[: self.turned.shape[1]], (widths - 1)[:, None]
        contour, irises = self.contour_points[:, twins], self.irises[:, [1, 0]]
        for points in contour, irises:
            points[..., 0] = last_columns - points[..., 0]
        left, top, right, bottom = np.hsplit(self.boxes, 4)
        return Faces(
            images=self.images,
            projection=self.projection.mirrored(widths),
            shapes=self.shapes[:, mirror] * MIRROR,
            contour_points=contour,
            turned=self.turned[:, twins],
            covered=self.covered[:, twins],
            irises=irises,
            blendshapes=self.blendshapes[:, BLENDSHAPE_MIRROR],
            boxes=np.hstack([last_columns - right, top, last_columns - left, bottom]),
            photos=self.photos,
        )

    def mirror_images(self, mirror: Integers) -> "Faces":
        """The mirrored faces. Their images are views, and not contiguous."""
        twins = self.mirrored(mirror, np.array([image.shape[1] for image in self.images]))
        return twins._replace(images=[image[:, ::-1] for image in self.images])

    def with_mirror_images(self, mirror: Integers) -> "Faces":
        """Followed by the mirrored faces."""
        return Faces.concatenate([self, self.mirror_images(mirror)])
