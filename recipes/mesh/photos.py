"""Near-frontal photos, model-labelled both by `open` and by MediaPipe's FaceLandmarker.

They teach the mesh where FaceLandmarker puts each vertex on a real face.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa import Aligner
from pifa.arrays import Floats, Pixels
from pifa.face_mesh.parts import SKIN_VERTICES
from pifa.geometry.head import Head
from pifa.geometry.windows import tight_boxes
from pifa.readers.images import read_image
from recipes.data.datasets import fairface_paths, london_photos
from recipes.labels.landmarker import Landmarker

_FAIRFACE = "EthnicityDetection/fair_face"
_CROPS, _CHUNK = 6000, 500
_MARGIN = 40  # pixels round a tight crop, as MediaPipe misses a face that fills the image
_BELOW_BROWS = 105, 334, 234, 454, 152  # the vertices that span a face's box
_MAX_TURN = 25  # degrees. Beyond it, MediaPipe turns a face less than it is turned
_LEAST_SCORE = 0.8


class Photos(NamedTuple):
    """In the millimetres of each head."""

    landmarks: Floats
    """(n,68,3)"""
    vertices: Floats
    """(n,468,3): FaceLandmarker's, each at some point of the ray that it is seen along."""
    sight: Floats
    """(n,3): the direction of those rays."""

    def misses(self, meshes: Floats) -> Floats:
        """(n,468,2): the x and y that would bring (n,468,3) meshes onto the rays."""
        way = self.vertices - meshes
        return way[..., :2] - way[..., 2:] * (self.sight[:, :2] / self.sight[:, 2:])[:, None]


def label_photos(data: Path, landmarker: Landmarker) -> Photos:
    """FairFace has every kind of face and expression. But its crops cut the forehead off, which
    shortens FaceLandmarker's mesh, so London's whole heads are repeated to count as much.
    """
    aligner, crops = Aligner("open"), []
    paths = fairface_paths(landmarker.photos / _FAIRFACE)
    for first in range(0, _CROPS, _CHUNK):
        images = [read_image(path).rgb for path in paths[first : first + _CHUNK]]
        padded = np.pad(images, [(0, 0), (_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0)])
        crops += _near_frontal(images, landmarker(padded).meshes - (_MARGIN, _MARGIN, 0), aligner)
    images = london_photos(data / "london/images.zip")
    portraits = _near_frontal(images, landmarker(images).meshes, aligner)
    rows = crops + portraits * (len(crops) // len(portraits))
    return Photos(*map(np.array, zip(*rows, strict=True)))


def _near_frontal(images: list[Pixels], meshes: Floats, aligner: Aligner) -> list[Photos]:
    """The photos that both models can be trusted on. Each one's fields lack the first axis."""
    rows = []
    for i in np.flatnonzero(np.isfinite(meshes[:, 0, 0])):
        (face,) = aligner(images[i], [tight_boxes(meshes[i, _BELOW_BROWS, :2])])
        head = Head.of(face.shape, face.points_3d, face.contour_points, face.pose.rotation)
        sight = head.rotation[2]
        if face.score > _LEAST_SCORE and sight[2] > np.cos(np.radians(_MAX_TURN)):
            vertices = (meshes[i, :SKIN_VERTICES] - head.origin) @ head.rotation / head.scale
            rows.append(Photos(head.landmarks, vertices, sight))
    return rows
