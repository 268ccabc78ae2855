"""Turn 2D labels into the 3D ones that a cascade learns from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.fitting import Fit, Labelling, fit_faces
from pifa.geometry.state import Projection

_RAYLEIGH_MEDIAN = 1.177  # the median length of a 2D error of unit deviation
_NOISE_INFLATION = 1.5  # a fit absorbs part of the noise, and neighbouring labels err together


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
    boxes: Floats
    """(n,4): the labels' own."""
    photos: Integers
    """(n,): equal for faces that come from one photo."""

    @property
    def points(self) -> Floats:
        """(n,T,2): the fitted shapes in their images."""
        return self.projection.project(self.shapes)

    def labels(self) -> dict[str, Any]:
        """Every field but the images, by name. Each is indexed by face."""
        return {name: field for name, field in self._asdict().items() if name != "images"}

    def take(self, chosen: Integers) -> "Faces":
        labels = {name: field[chosen] for name, field in self.labels().items()}
        return Faces(images=[self.images[i] for i in chosen], **labels)

    @staticmethod
    def concatenate(parts: Sequence["Faces"]) -> "Faces":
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
        """The labels on mirrored images of these widths. `mirror` pairs the tracked points."""
        twins, edges = mirror[: self.turned.shape[1]], widths - 1
        contour, boxes = self.contour_points[:, twins], self.boxes[:, [2, 1, 0, 3]]
        contour[..., 0] = edges[:, None] - contour[..., 0]
        boxes[:, ::2] = edges[:, None] - boxes[:, ::2]
        return Faces(
            images=self.images,
            projection=self.projection.mirrored(widths),
            shapes=self.shapes[:, mirror] * (-1, 1, 1),
            contour_points=contour,
            turned=self.turned[:, twins],
            covered=self.covered[:, twins],
            boxes=boxes,
            photos=self.photos,
        )

    def with_mirror_images(self, mirror: Integers) -> "Faces":
        """The added images are views, and not contiguous."""
        twins = self.mirrored(mirror, np.array([image.shape[1] for image in self.images]))
        flipped = [image[:, ::-1] for image in self.images]
        return Faces.concatenate([self, twins._replace(images=flipped)])


def calibrate(
    labelling: Labelling, labels: Floats, mirror: Integers, trusted: Floats, rounds: int = 6
) -> Labelling:
    """Learn where on the head each of (n,L,2) labels is really put, and how precisely.

    Offsets could also turn or scale the whole head. `trusted` (L,3) weighs the coordinates in
    which labelling and model are taken to agree on average.
    """
    state = None
    for _ in range(rounds):
        fit = fit_faces(labelling, labels, state)
        state = fit.state
        offsets = labelling.offsets + _mean_offsets(fit, labelling.noise)
        offsets = (offsets + offsets[mirror] * (-1, 1, 1)) / 2
        offsets -= _rigid_part(offsets, labelling.mean[labelling.paths[:, 0]], trusted)
        noise = np.nanmedian(np.linalg.norm(fit.residuals, axis=2), axis=0) / _RAYLEIGH_MEDIAN
        noise = _NOISE_INFLATION * (noise + noise[mirror]) / 2
        # The floor stops a point that the fit follows closely from being trusted ever more.
        labelling = labelling._replace(offsets=offsets, noise=np.maximum(noise, 1.5))
    return labelling


def _mean_offsets(fit: Fit, noise: Floats) -> Floats:
    """(L,3): the move of each point in the head that best explains its residuals."""
    axes = np.nan_to_num(fit.state.rotation[:, :2])
    weights = np.nan_to_num(1 / (1 + (fit.residuals**2).sum(axis=2) / (2.5 * noise) ** 2))
    curvature = np.einsum("nl,nij->lij", weights, axes.transpose(0, 2, 1) @ axes) + np.eye(3)
    gradient = np.einsum("nl,nli->li", weights, np.nan_to_num(fit.residuals) @ axes)
    return np.asarray(np.linalg.solve(curvature, gradient[..., None])[..., 0])


def _rigid_part(offsets: Floats, points: Floats, weights: Floats) -> Floats:
    """The small shift, turn and zoom of (L,3) points that is nearest to their offsets."""
    shifts = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    turns = [np.cross(axis, points) for axis in np.eye(3)]
    moves = np.stack([*shifts, *turns, points], axis=-1)
    weighted = (moves * weights[..., None]).reshape(-1, 7)
    amounts = np.linalg.lstsq(weighted, (offsets * weights).ravel())[0]
    return np.asarray(moves @ amounts)
