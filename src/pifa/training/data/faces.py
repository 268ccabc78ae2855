"""Turn 2D labels into the 3D ones that a cascade learns from."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels, joined
from pifa.geometry.fitted import fitted_rotations, projected
from pifa.geometry.fitting import Fit, Labelling, fit_faces

_RAYLEIGH_MEDIAN = 1.177  # the median length of a 2D error of unit deviation
_NOISE_INFLATION = 1.5  # a fit absorbs part of the noise, and neighbouring labels err together


class Faces(NamedTuple):
    """n labelled faces. NaN stands for "not labelled"."""

    images: list[Pixels]
    """RGB, each holding little more than its face."""
    projections: Floats
    """(n,2,4), fitted to the labels."""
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
        return projected(self.projections, self.shapes)

    def take(self, chosen: Integers) -> "Faces":
        images = [self.images[i] for i in chosen]
        return Faces._make([images, *(field[chosen] for field in self[1:])])

    def mirrored(self, mirror: Integers, widths: Floats) -> "Faces":
        """The labels on mirrored images of these widths. `mirror` pairs the tracked points."""
        own, edges = mirror[: self.turned.shape[1]], widths - 1
        projections = self.projections * [[1, -1, -1, -1], [-1, 1, 1, 1]]
        projections[:, 0, 3] += edges
        contour, boxes = self.contour_points[:, own], self.boxes[:, [2, 1, 0, 3]]
        contour[..., 0] = edges[:, None] - contour[..., 0]
        boxes[:, ::2] = edges[:, None] - boxes[:, ::2]
        shapes = self.shapes[:, mirror] * (-1, 1, 1)
        flags = (self.turned[:, own], self.covered[:, own])
        return Faces(self.images, projections, shapes, contour, *flags, boxes, self.photos)

    def with_mirror_images(self, mirror: Integers) -> "Faces":
        """The added images are views, and not contiguous."""
        twins = self.mirrored(mirror, np.array([image.shape[1] for image in self.images]))
        images = self.images + [image[:, ::-1] for image in self.images]
        return Faces._make([images, *joined(self[1:], twins[1:])])


def calibrate(
    labelling: Labelling, labels: Floats, mirror: Integers, trusted: Floats, rounds: int = 6
) -> Labelling:
    """Learn where on the head each of (n,L,2) labels is really put, and how precisely.

    Offsets could also turn or scale the whole head. `trusted` (L,3) weighs the coordinates in
    which labelling and model are taken to agree on average.
    """
    fit = None
    for _ in range(rounds):
        fit = fit_faces(labelling, labels, fit)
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
    axes = np.nan_to_num(fitted_rotations(fit.projections)[:, :2])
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
