"""ICT-FaceKit's whole head, moved by the shape model's coefficients and coloured from a photo.

Lengths are millimetres in the shape model's frame. The ranges of the ramps were set by eye.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.mesh import Mesh
from pifa.geometry.scheme import BUILT_IN_COUNT, STEADY_POINTS, built_in_indices
from pifa.geometry.shape_model import ShapeModel, superimpose
from pifa.geometry.state import Projection
from pifa.training.data.symmetry import MIRROR
from recipes.data.facekit import SKIN_TRIANGLES, SKIN_VERTICES, FaceKit
from recipes.data.meshes import coloured, grid_triangles, ramp

_MOUTH_ROWS, _MOUTH_COLUMNS = 9, 21
MOUTH = slice(-_MOUTH_ROWS * _MOUTH_COLUMNS, None)
"""The last vertices are a sheet behind the lips, which takes the photo's teeth."""
_MOUTH_BEHIND_LIPS = 9
_UPPER_LIP, _LOWER_LIP = (
    built_in_indices(
        f"right_mouth_corner right_{lip}_1 right_{lip}_2 {lip} left_{lip}_2 left_{lip}_1 "
        "left_mouth_corner"
    )
    for lip in ("upper_lip", "lower_lip")
)

_SAMPLES = 1500  # heads that the skin is regressed on
_EYEBALLS = np.r_[42_572:44_108, 45_704:47_240]  # the kit's triangles
_MIDDLE = np.array([0, -10, 75])  # of the head
_WELL_SEEN, _FACING_FRONT = 0.9, 0.3
_SMOOTHING_ROUNDS, _CREASE_DARKNESS = 12, 0.55
_CHEEK_HEIGHT, _CHEEK_HALF_HEIGHT, _NOSE_HALF_WIDTH = -8, 14, 20
_SKIN_BRIGHTNESS = 0.75, 1.05  # beside the cheeks', which catch the most light
_CARRIED_FOR = 5, 45
# The standard deviations of the blotches' frequency in radians a millimetre, and of their strength.
_BLOTCHES, _BLOTCH_FREQUENCY, _BLOTCH_STRENGTH, _GRAIN = 6, 0.04, 0.035, 0.02


class WholeHead(NamedTuple):
    mean: Floats
    """(V,3): the skin, the eyeballs and the `MOUTH`."""
    basis: Floats
    """(K,V,3)"""
    triangles: Integers
    normals: Floats
    light: Floats
    """(V,): the share of the light that reaches each vertex. It is less in folds, as of an ear."""
    twins: Integers
    """(V,): each vertex's mirror image."""
    nearest_front: Integers
    """(V,): the nearest vertex that a frontal photo shows well."""
    jaw_drop: Floats
    """(K,): the coefficients of a wide-open mouth."""

    def vertices(self, coefficients: Floats) -> Floats:
        return self.mean + np.tensordot(coefficients.astype(np.float32), self.basis, 1)


def whole_head(folder: Path, model: ShapeModel) -> WholeHead:
    """Regress the whole head on the model's coefficients, over heads sampled from the kit."""
    kit, rng = FaceKit.read(folder), np.random.default_rng(0)
    eye_vertices, eye_triangles = np.unique(kit.triangles[_EYEBALLS], return_inverse=True)
    vertices = np.r_[:SKIN_VERTICES, eye_vertices]
    expressions = kit.sample_expressions(_SAMPLES, rng)
    weights = np.hstack([rng.standard_normal((_SAMPLES, kit.identities)), expressions])
    landmarks, heads = sampled_heads(kit, weights, vertices, model)
    heads = np.hstack([heads, _mouth_weights() @ landmarks + (0, 0, _MOUTH_BEHIND_LIPS)])

    coefficients = model.coefficients_of(landmarks)
    inputs = np.column_stack([np.ones(_SAMPLES), coefficients])
    (mean,), basis = np.split(
        np.tensordot(np.linalg.pinv(inputs), heads, 1).astype(np.float32), [1]
    )
    of_each_delta, *_ = np.linalg.lstsq(weights, coefficients)

    mouth = len(vertices) + grid_triangles(_MOUTH_ROWS, _MOUTH_COLUMNS)[:, ::-1]
    eyes = SKIN_VERTICES + eye_triangles.reshape(-1, 3)
    triangles = np.concatenate([kit.triangles[:SKIN_TRIANGLES], eyes, mouth]).astype(np.int32)
    unpainted = coloured(triangles, np.zeros((len(triangles), 3, 3)))
    normals = Mesh(mean.astype(float), (unpainted,)).normals
    normals[MOUTH] = 0, 0, -1
    is_front = (_seen_in_photo(mean, np.eye(3)) > _WELL_SEEN) & (normals[:, 2] < -_FACING_FRONT)
    return WholeHead(
        mean=mean,
        basis=basis,
        triangles=triangles,
        normals=normals,
        light=_ambient_light(mean, triangles, normals),
        twins=_nearest(mean, mean * MIRROR),
        nearest_front=np.flatnonzero(is_front)[_nearest(mean[is_front], mean)],
        jaw_drop=of_each_delta[kit.identities + kit.expression_names.index("jawOpen")],
    )


def sampled_heads(
    kit: FaceKit, weights: Floats, vertices: Integers, model: ShapeModel
) -> list[Floats]:
    """The landmarks, and these vertices, of the heads with these weights, in the model's frame."""
    neutral = np.concatenate([kit.landmarks, kit.neutral[vertices]])
    deltas = kit.deltas[:, np.r_[kit.landmark_vertices, vertices]].astype(np.float32)
    heads = neutral + np.tensordot(weights.astype(np.float32), deltas, 1)
    heads, _ = superimpose(heads, model.mean, STEADY_POINTS)
    heads -= heads[:, :BUILT_IN_COUNT].mean(axis=1, keepdims=True)
    return np.split(heads, [BUILT_IN_COUNT], axis=1)


def _mouth_weights() -> Floats:
    """(M,68): the `MOUTH` sheet, as an interpolation between the lips' outer edges."""
    along = np.linspace(0, len(_UPPER_LIP) - 1, _MOUTH_COLUMNS)
    of_lip_points = np.maximum(1 - np.abs(along[:, None] - np.arange(len(_UPPER_LIP))), 0)
    upper = of_lip_points @ np.eye(BUILT_IN_COUNT)[list(_UPPER_LIP)]
    lower = of_lip_points @ np.eye(BUILT_IN_COUNT)[list(_LOWER_LIP)]
    down = np.linspace(0, 1, _MOUTH_ROWS)[:, None, None]
    return ((1 - down) * upper + down * lower).reshape(-1, BUILT_IN_COUNT)


def _nearest(among: Floats, points: Floats) -> Integers:
    _, indices = KDTree(among).query(points)
    return indices


def _ambient_light(mean: Floats, triangles: Integers, normals: Floats) -> Floats:
    """A vertex is in a fold if smoothing the mesh would lift it along its normal."""
    ends = triangles.ravel(), np.roll(triangles, 1, 1).ravel()
    edges = sparse.coo_array((np.ones(triangles.size), ends))
    edges, smooth = (edges + edges.T).tocsr(), mean
    for _ in range(_SMOOTHING_ROUNDS):
        smooth = edges @ smooth / edges.sum(axis=1)[:, None]
    lift = ((smooth - mean) * normals).sum(axis=1)
    return 1 - _CREASE_DARKNESS * ramp(lift, -0.3, 2.5)


def _seen_in_photo(vertices: Floats, rotation: Floats) -> Floats:
    """(V,) from 0 to 1: how surely a photo's colour at each vertex is that of the face."""
    bearings = (vertices - _MIDDLE) * (1, 0.6, 1)  # A head is taller than it is wide.
    facing = -bearings @ rotation[2] / np.linalg.norm(bearings, axis=1)
    below_hair, ahead_of_ears = ramp(vertices[:, 1], -125, -100), ramp(-vertices[:, 2], -70, -50)
    return ramp(facing, 0.3, 0.55) * below_hair * ahead_of_ears


def colours_from(
    photo: Pixels,
    projection: Projection,
    vertices: Floats,
    head: WholeHead,
    rng: np.random.Generator,
) -> Floats:
    """(V,3): the square photo's colours where it shows a vertex or its twin, and else skin."""
    pixels, planes = projection.project(vertices), photo.transpose(2, 0, 1)
    sampled = np.column_stack(
        [map_coordinates(plane, pixels.T[::-1], np.float32, 1, "nearest") for plane in planes]
    )
    from_edge = np.minimum(pixels, len(photo) - 1 - pixels).min(axis=1)
    # Each vertex's colour has three shares: from its place, from its twin's, and made up.
    direct = _seen_in_photo(head.mean, projection.rotation) * ramp(from_edge, -4, 4)
    mirrored = (1 - direct) * direct[head.twins]
    made_up = (1 - direct - mirrored)[:, None]
    from_photo = direct[:, None] * sampled + mirrored[:, None] * sampled[head.twins]

    x, y, _ = head.mean.T
    on_cheek = (np.abs(y - _CHEEK_HEIGHT) < _CHEEK_HALF_HEIGHT) & (np.abs(x) > _NOSE_HALF_WIDTH)
    on_cheek &= direct > _WELL_SEEN
    skin = np.median(sampled[on_cheek] if on_cheek.any() else sampled, axis=0)
    skin = skin * rng.uniform(*_SKIN_BRIGHTNESS)

    # The colour at the face's edge, as of a beard or a shadow, is carried on for a way.
    at_edge = (from_photo + made_up * skin)[head.nearest_front]
    distances = np.linalg.norm(head.mean - head.mean[head.nearest_front], axis=1)
    carried = np.exp(-distances / rng.uniform(*_CARRIED_FOR))[:, None]
    shade = head.light * _blotches(head.mean, rng)
    return from_photo + made_up * (carried * at_edge + (1 - carried) * skin) * shade[:, None]


def _blotches(vertices: Floats, rng: np.random.Generator) -> Floats:
    """(V,) factors near 1, from a few random waves and grain, so that no skin is flat."""
    phases = vertices @ rng.normal(0, _BLOTCH_FREQUENCY, (3, _BLOTCHES))
    waves = np.sin(phases + rng.uniform(0, math.tau, _BLOTCHES))
    return (
        1 + waves @ rng.normal(0, _BLOTCH_STRENGTH, _BLOTCHES) + rng.normal(0, _GRAIN, len(waves))
    )
