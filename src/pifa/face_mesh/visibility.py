"""Which of a mesh's vertices are seen."""

from functools import cache

import numpy as np

from pifa.arrays import Flags, Floats
from pifa.face_mesh.dense import DenseFace, SparseFace
from pifa.face_mesh.parts import LEFT_EYE, RIGHT_EYE, SKIN_VERTICES, VERTICES
from pifa.face_mesh.stored import stored_mesh
from pifa.face_mesh.topology import CLOSED_TRIANGLES, facing
from pifa.geometry.visibility import HIDDEN_BELOW, LOGITS_PER_FACING
from pifa.imaging.raster import nearest_surface

# In millimetres.
_BURIED, _MM_PER_LOGIT = 6.0, 1.5  # a vertex that is so far behind what is seen there is hidden
_COVER_REACH = 8.0  # what covers a landmark is taken to cover the skin that is about so near
_EYE_SHUT, _EYE_OPEN = 1.5, 4.0  # gaps between the lids, over which an iris comes into view
_DEPTH_MAP = 192  # pixels along a side: about one for each millimetre
_MIDDLES_OF_LIDS = np.array([eye.pairs[len(eye.pairs) // 2] for eye in (RIGHT_EYE, LEFT_EYE)])


def mesh_visibility(dense: DenseFace, size: tuple[int, int] | None) -> Floats:
    """(478,): the chance that each vertex is not turned away, covered or outside the image."""
    sparse, vertices, visibility = dense.sparse, dense.vertices(), np.zeros(VERTICES)
    mesh = dense.head.posed(vertices)
    skin = mesh[:SKIN_VERTICES]
    # A vertex in a crease, as at the mouth's corner, is seen if one of its triangles is.
    squarest = np.full(SKIN_VERTICES, -1.0)
    np.maximum.at(squarest, CLOSED_TRIANGLES.ravel(), facing(skin, CLOSED_TRIANGLES).repeat(3))
    in_front = _sigmoid((_BURIED - _depths_behind(skin) / dense.head.scale) / _MM_PER_LOGIT)
    unhidden = np.minimum(_sigmoid(LOGITS_PER_FACING * (squarest - HIDDEN_BELOW)), in_front)
    visibility[:SKIN_VERTICES] = unhidden * _uncovered(sparse, size)

    if sparse.irises is not None:
        upper, lower = _MIDDLES_OF_LIDS.T
        is_open = np.interp(vertices[lower, 1] - vertices[upper, 1], (_EYE_SHUT, _EYE_OPEN), (0, 1))
        of_eyes = is_open * np.maximum(visibility[upper], visibility[lower])
        visibility[SKIN_VERTICES:] = of_eyes.repeat((VERTICES - SKIN_VERTICES) // 2)
    return visibility * _is_inside(mesh, size)


def _depths_behind(skin: Floats) -> Floats:
    """(468,): how far each vertex lies behind the nearest surface, in pixels."""
    corner = skin.min(axis=0)
    zoom = (_DEPTH_MAP - 3) / np.ptp(skin[:, :2], axis=0).max()
    seen = 1 + zoom * (skin - corner)
    unmarked = np.zeros(len(CLOSED_TRIANGLES), bool)
    _, depths = nearest_surface(seen, CLOSED_TRIANGLES, unmarked, (_DEPTH_MAP, _DEPTH_MAP))
    # A vertex on an outline is still seen, so the deepest of the pixels round it counts.
    columns, rows = np.rint(seen[:, :2]).astype(int).T[..., None]
    around = depths[rows + (0, 0, 0, 1, -1), columns + (0, 1, -1, 0, 0)]
    return np.asarray((seen[:, 2] - around.max(axis=1)) / zoom)


def _uncovered(sparse: SparseFace, size: tuple[int, int] | None) -> Floats:
    """(468,), from the nearest landmarks that neither the head nor the image's edge hides."""
    tells = ~sparse.self_occluded & _is_inside(sparse.points_3d, size)
    if not tells.any():
        return np.zeros(SKIN_VERTICES)
    weights = _nearness()[:, tells]
    return np.asarray(weights @ sparse.visibility[tells] / weights.sum(axis=1))


@cache
def _nearness() -> Floats:
    """(468,68), of the mean head's vertices to its landmarks."""
    stored = stored_mesh().map
    distances = np.linalg.norm(stored.mean[:SKIN_VERTICES, None] - stored.mean_landmarks, axis=2)
    return np.asarray(np.exp(-distances / _COVER_REACH, dtype=float))


def _is_inside(points: Floats, size: tuple[int, int] | None) -> Flags:
    if size is None:
        return np.ones(len(points), bool)
    from_corner = points[:, :2] + 0.5
    return np.asarray(((from_corner >= 0) & (from_corner <= size)).all(axis=1))


def _sigmoid(log_odds: Floats) -> Floats:
    """In a form that cannot overflow. SciPy's would take longer to import than many faces do."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
