"""Find the face on a mesh of any unit and orientation. `scans.views` explains the matrices."""

import copy
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pifa.aligner import Aligner
from pifa.arrays import Floats
from pifa.face import Face
from pifa.geometry.mesh import Mesh
from pifa.geometry.scheme import built_in_indices
from pifa.geometry.shape_model import fit_similarity
from pifa.scans.render import render
from pifa.scans.views import PIXELS_PER_MM, SIZE, in_view, view_box, view_camera


class _Search(NamedTuple):
    size: int
    """A render's side, in pixels."""
    min_face: float
    """As in `Aligner`."""
    strays: float
    """The share of the vertices, at each end of each axis, that may lie outside the render."""


# For a head, for a whole body, and for a head with stray bits far away.
_SEARCHES = (
    _Search(size=160, min_face=24, strays=0.001),
    _Search(size=512, min_face=20, strays=0.001),
    _Search(size=256, min_face=24, strays=0.08),
)
# The directions to a cube's six faces and eight corners.
_DIRECTIONS = [way for way in product((0, 1, -1), repeat=3) if np.count_nonzero(way) in (1, 3)]
_MAX_CANDIDATES = 16
_MIN_SCORE = 0.5
_FRONTAL_PASSES = 2  # each one corrects the frame, and the first starts from a rough one
_SIDE_YAWS, _MAX_YAW_ERROR = (35, -35), 20  # degrees
_NOSE_TIP = list(built_in_indices("nose_tip"))
_ROUND_NOSE = list(built_in_indices("*_eye_inner *_mouth_corner"))
_MIN_NOSE_HEIGHT = 13.0  # mm that its tip stands out


def find_head(mesh: Mesh, aligner: Aligner) -> Floats | None:
    """The mesh's head frame, or None if it shows no face. The aligner has the built-in scheme.

    A face with a nose wins over a flat one, which may be only a picture: on a shirt, or projected
    onto the back of the head.
    """
    for search in _SEARCHES:
        flat_faces = []
        for candidate in _candidates(mesh, aligner, search)[:_MAX_CANDIDATES]:
            if (head := _confirmed(mesh, candidate, aligner)) is None:
                continue
            if _has_nose(mesh, head, aligner):
                return head
            flat_faces.append(head)
        if flat_faces:
            return flat_faces[0]
    return None


def _candidates(mesh: Mesh, aligner: Aligner, search: _Search) -> list[Floats]:
    """The head frames of the faces that renders from all sides show, best first."""
    low, high = np.quantile(mesh.vertices, (search.strays, 1 - search.strays), axis=0)
    # The tiny addition keeps a mesh of one point from dividing by zero.
    scale, last_pixel = search.size / (np.linalg.norm(high - low) + 1e-300), search.size - 1
    searcher = copy.copy(aligner)  # A new `Aligner` would open its networks again.
    searcher.min_face = float(search.min_face)

    scores, heads = [], []
    for direction in _DIRECTIONS:
        rotation, _ = Rotation.align_vectors((0, 0, 1), direction)
        turn = scale * rotation.as_matrix()
        camera = np.column_stack([turn, last_pixel / 2 - turn @ (low + high) / 2])
        image, depths = render(mesh, camera, search.size)
        for _ in range(4):  # The face may lie at any roll, so each render is turned all round.
            for face in searcher(image):
                if (head := _head_frame(face, depths, camera, aligner)) is not None:
                    scores.append(face.score)
                    heads.append(head)
            image, depths = np.rot90(image), np.rot90(depths)
            to_x, to_y, to_depth = camera
            camera = np.array([to_y, (0, 0, 0, last_pixel) - to_x, to_depth])
    return [heads[i] for i in np.argsort(np.negative(scores), kind="stable")]


def _confirmed(mesh: Mesh, head: Floats, aligner: Aligner) -> Floats | None:
    """A better frame, if the face shows again where it should, from the front and the sides."""
    mean = aligner.model.shape_model.mean[: len(aligner.model.scheme)]
    for _ in range(_FRONTAL_PASSES):
        camera = view_camera(head, 0, 0)
        image, depths = render(mesh, camera, SIZE)
        (face,) = aligner(image, [view_box(mean, 0, 0)])
        corrected = _head_frame(face, depths, camera, aligner)
        if face.score < _MIN_SCORE or corrected is None:
            return None
        head = corrected
    for yaw in _SIDE_YAWS:
        image, _ = render(mesh, view_camera(head, yaw, 0), SIZE)
        (face,) = aligner(image, [view_box(mean, yaw, 0)])
        if face.score < _MIN_SCORE or abs(face.pose.yaw - yaw) > _MAX_YAW_ERROR:
            return None
    return head


def _has_nose(mesh: Mesh, head: Floats, aligner: Aligner) -> bool:
    _, depths = render(mesh, view_camera(head, 0, 0), SIZE)
    points = aligner.model.shape_model.mean[_NOSE_TIP + _ROUND_NOSE]
    columns, rows = np.rint(in_view(points, 0, 0)).astype(int).T
    tip, *around = depths[rows, columns]
    return bool(np.median(around) > tip + _MIN_NOSE_HEIGHT * PIXELS_PER_MM)


def _head_frame(face: Face, depths: Floats, camera: Floats, aligner: Aligner) -> Floats | None:
    """The frame with this face's pose and size, at the surface's depth in the render.

    It is None if most of the face's points are not on the surface.
    """
    columns, rows = np.rint(face.points).astype(int).clip(0, len(depths) - 1).T
    gaps = (depths[rows, columns] - face.points_3d[:, 2])[~face.self_occluded]
    on_surface = np.isfinite(gaps)
    if on_surface.sum() <= len(gaps) / 2:
        return None
    points = face.points_3d + (0, 0, np.median(gaps[on_surface]))
    mean = aligner.model.shape_model.mean[: len(points)]
    (scale,), (rotation,), (shift,) = fit_similarity(points[None], mean)
    to_head = np.column_stack([scale * rotation, shift])
    return np.asarray(_homogeneous(to_head) @ _homogeneous(camera))


def _homogeneous(matrix: Floats) -> Floats:
    return np.vstack([matrix, (0, 0, 0, 1)])
