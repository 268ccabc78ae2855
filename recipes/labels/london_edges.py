"""The true edges of lids and lips in the London Set's frontal photos, as people delineated them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from pifa.arrays import Floats, Integers
from pifa.geometry.scheme import built_in_indices
from pifa.geometry.windows import tight_boxes
from pifa.readers.images import read_image
from pifa.training.data.cutting import Cutout, cut_out
from pifa.training.data.faces import Faces
from pifa.training.data.symmetry import MIRROR

# The built-in points that lie on each edge, and the template's points along it.
_EDGES = {
    "right_eye_upper_*": (18, 19, 20, 21, 22),
    "right_eye_lower_*": (18, 28, 29, 30, 22),
    "left_eye_upper_*": (23, 24, 25, 26, 27),
    "left_eye_lower_*": (23, 31, 32, 33, 27),
    "*upper_lip *upper_lip_?": (87, 88, 89, 90, 91, 92, 93),
    "*upper_lip_inner": (87, 94, 95, 96, 97, 98, 93),
    "*lower_lip_inner": (87, 99, 100, 101, 102, 103, 93),
    "*lower_lip *lower_lip_?": (87, 104, 105, 106, 107, 108, 93),
}
ON_EDGES = [point for pattern in _EDGES for point in built_in_indices(pattern)]
"""The built-in points of the lids and lips, without their corners."""
_TEMPLATE_POINTS, _PUPILS, _BROWS_TO_CHIN = 189, [0, 1], [*range(71, 87), *range(125, 134)]
_PUPIL_DISTANCE = 63  # mm, an adult's mean
_STEPS = 400  # along an edge


class Portrait(NamedTuple):
    path: Path
    template: Floats
    """(189,2) pixels."""

    @property
    def box(self) -> Floats:
        return tight_boxes(self.template[_BROWS_TO_CHIN])

    @property
    def pixels_per_mm(self) -> float:
        return float(np.linalg.norm(np.subtract(*self.template[_PUPILS]))) / _PUPIL_DISTANCE

    def cutout(self) -> Cutout:
        return cut_out(read_image(self.path).rgb, self.box)

    def snapped(self, points: Floats) -> Floats:
        """(68,2) points, with each of `ON_EDGES` moved to the nearest place on its edge."""
        snapped = points.copy()
        for pattern, along in _EDGES.items():
            spline = CubicSpline(range(len(along)), self.template[list(along)], bc_type="natural")
            edge = spline(np.linspace(0, len(along) - 1, _STEPS))
            for point in built_in_indices(pattern):
                snapped[point] = edge[np.linalg.norm(edge - points[point], axis=1).argmin()]
        return snapped


def portraits(folder: Path, parity: int) -> list[Portrait]:
    """Of the people with an even number (0) or an odd one (1).

    The odd ones are for measuring only.
    """
    return [
        Portrait(path.with_suffix(".jpg"), np.loadtxt(path, skiprows=1, max_rows=_TEMPLATE_POINTS))
        for path in sorted(folder.glob("neutral_front/[0-9]*.tem"))
        if int(path.name[:3]) % 2 == parity
    ]


def on_true_edges(faces: Faces, photos: list[Portrait], cutouts: list[Cutout]) -> Faces:
    """The faces of the photos' cutouts, with their lids, lips and irises where people put them."""
    contour, irises = [], []
    for points, photo, cutout in zip(faces.contour_points, photos, cutouts, strict=True):
        in_cutout = photo._replace(template=cutout.zoom * (photo.template - cutout.corner))
        contour.append(in_cutout.snapped(points))
        irises.append(in_cutout.template[_PUPILS])
    return faces._replace(contour_points=np.array(contour), irises=np.array(irises))


class Correction(NamedTuple):
    """The usual way from a teacher's points to the true ones, in millimetres in the head."""

    contour_points: Floats
    """(68,3)"""
    irises: Floats
    """(2,3)"""

    @staticmethod
    def between(labelled: Faces, true: Faces, mirror: Integers) -> "Correction":
        into_head = np.linalg.pinv(labelled.projection.axes).mT

        def symmetric_mean(differences: Floats, twins: Integers) -> Floats:
            mean = (differences @ into_head).mean(axis=0)
            return (mean + mean[twins] * MIRROR) / 2

        return Correction(
            symmetric_mean(true.contour_points - labelled.contour_points, mirror),
            symmetric_mean(true.irises - labelled.irises, np.array([1, 0])),
        )

    def apply(self, faces: Faces) -> Faces:
        into_image = faces.projection.axes.mT
        return faces._replace(
            contour_points=faces.contour_points + self.contour_points @ into_image,
            irises=faces.irises + self.irises @ into_image,
        )
