"""Find the face on a mesh of any unit and orientation."""

import copy
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from pifa.aligner import Aligner
from pifa.arrays import Floats
from pifa.face import Face
from pifa.geometry.mesh import Mesh
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.shape_model import fit_similarity
from pifa.geometry.windows import tight_boxes
from pifa.scans.render import render

SIZE, PIXELS_PER_MM = 256, 1.0
"""Of a view of the head."""
# A render's side, its smallest face, and the share of the vertices that may lie outside it:
# for a head, for a whole body, and for a head with stray bits far away.
_SEARCHES = (160, 24, 0.001), (512, 20, 0.001), (256, 24, 0.08)
_RIVALS, _SURE = 16, 0.5
_NOSE_AND_ROUND = [30, 39, 42, 48, 54]  # built-in points
_LEAST_NOSE = 13.0  # mm that its tip stands out
_DIRECTIONS = [own for own in product((0, 1, -1), repeat=3) if np.abs(own).sum() in (1, 3)]


def view_camera(head: Floats, yaw: float, pitch: float) -> Floats:
    """(3,4): from a mesh to a render of its face. `head` (4,4) takes it to upright millimetres."""
    turn = PIXELS_PER_MM * rotation_from_angles(float(yaw), float(pitch), 0.0)
    return np.asarray(np.column_stack([turn, ((SIZE - 1) / 2, (SIZE - 1) / 2, 0)]) @ head)


def find_head(mesh: Mesh, aligner: Aligner) -> Floats | None:
    """(4,4): from the mesh to the shape model's frame. None if it shows no face."""
    for search in _SEARCHES:
        flat = None
        for head in _candidates(mesh, aligner, *search)[:_RIVALS]:
            if (confirmed := _confirm(mesh, head, aligner)) is None:
                continue
            if _has_nose(mesh, confirmed, aligner):
                return confirmed
            flat = confirmed if flat is None else flat
        if flat is not None:
            return flat
    return None


def _candidates(
    mesh: Mesh, aligner: Aligner, size: int, min_face: float, strays: float
) -> list[Floats]:
    """The frames of the faces that renders from all sides show, best first."""
    low, high = np.quantile(mesh.vertices, (strays, 1 - strays), axis=0)
    searcher, found = copy.copy(aligner), []  # a new `Aligner` would open its networks again
    searcher.min_face = float(min_face)
    for direction in _DIRECTIONS:
        turn = Rotation.align_vectors((0, 0, 1), direction)[0].as_matrix()
        turn *= size / (np.linalg.norm(high - low) + 1e-300)
        camera = np.column_stack([turn, (size - 1) / 2 - turn @ (low + high) / 2])
        image, depths = render(mesh, camera, size)
        for _ in range(4):
            found += [
                (face.score, _placed(face, depths, camera, aligner)) for face in searcher(image)
            ]
            image, depths = np.rot90(image), np.rot90(depths)
            camera = np.array([camera[1], (0, 0, 0, size - 1) - camera[0], camera[2]])
    return [head for _, head in sorted(found, key=lambda pair: -pair[0]) if head is not None]


def _has_nose(mesh: Mesh, head: Floats, aligner: Aligner) -> bool:
    """A face may also be only a picture: on a shirt, or projected onto the back of the head."""
    seen = _in_view(aligner.model.shape_model.mean[_NOSE_AND_ROUND], 0, 0)
    columns, rows = np.rint(seen).astype(int).T
    tip, *around = render(mesh, view_camera(head, 0, 0), SIZE)[1][rows, columns]
    return bool(np.median(around) > tip + _LEAST_NOSE * PIXELS_PER_MM)


def _confirm(mesh: Mesh, head: Floats, aligner: Aligner) -> Floats | None:
    """A true face is seen again where it should be, from the front and from either side."""
    mean = aligner.model.shape_model.mean[: len(aligner.model.scheme)]
    for step, yaw in enumerate((0, 0, 35, -35)):
        image, depths = render(mesh, camera := view_camera(head, yaw, 0), SIZE)
        (face,) = aligner(image, [view_box(mean, yaw, 0)])
        if face.score < _SURE or (step > 1 and abs(face.pose.yaw - yaw) > 20):
            return None
        if not yaw and (head := _placed(face, depths, camera, aligner)) is None:  # type: ignore[assignment]
            return None
    return head


def view_box(points: Floats, yaw: float, pitch: float) -> Floats:
    """Round (N,3) points of the upright head, in a view."""
    return tight_boxes(_in_view(points, yaw, pitch))


def _in_view(points: Floats, yaw: float, pitch: float) -> Floats:
    homogeneous = np.column_stack([points, np.ones(len(points))])
    return (homogeneous @ view_camera(np.eye(4), yaw, pitch).T)[:, :2]


def _placed(face: Face, depths: Floats, camera: Floats, aligner: Aligner) -> Floats | None:
    """The head's frame, from a face in a render: its own pose and size, at the surface's depth."""
    columns, rows = np.rint(face.points).astype(int).clip(0, len(depths) - 1).T
    gaps = (depths[rows, columns] - face.points_3d[:, 2])[~face.self_occluded]
    if np.isfinite(gaps).sum() <= len(gaps) / 2:
        return None
    points = face.points_3d + (0, 0, np.median(gaps[np.isfinite(gaps)]))
    (scale,), (turn,), (shift,) = fit_similarity(
        points[None], aligner.model.shape_model.mean[: len(points)]
    )
    last = (0, 0, 0, 1)
    return np.asarray(
        np.vstack([np.column_stack([scale * turn, shift]), last]) @ np.vstack([camera, last])
    )
