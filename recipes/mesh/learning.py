"""Learns the map from landmarks to the mesh: its depth from heads, and the rest from photos."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.face_mesh.parts import SKIN_VERTICES
from pifa.face_mesh.stored import MeshMap
from pifa.geometry.mesh import vertex_normals
from pifa.geometry.scheme import BUILT_IN, BUILT_IN_COUNT, Scheme, built_in_indices
from pifa.training.data.symmetry import MIRROR
from recipes.mesh.heads import Heads
from recipes.mesh.photos import Photos
from recipes.mesh.ties import Ties

_MODES = 40
_LANDMARK_TWINS = Scheme.built_in(BUILT_IN).mirror
# How far a found landmark is taken to be from the true one, in mm. It sets the ridge's penalty.
_NOISE = np.full((BUILT_IN_COUNT, 3), 3.0)
_NOISE[list(built_in_indices("*_brow_*"))] = 1.5
_NOISE[list(built_in_indices("nose_tip chin"))] = 0.7  # they lie on a profile's outline
_NOISE[list(built_in_indices("nose_bridge_*"))] = 12.0  # nothing marks how far up the nose they are
_PHOTO_NOISE = 1.0  # the photos' landmarks are found ones, so they bring most of their own
_EDGE_ON = 0.3  # a normal's z. On steeper skin, a move in x and y tells nothing of the depth
_FAILED = 2.0  # a photo whose meshes are so many times as far apart as usual shows two faces


class Linear(NamedTuple):
    """P points as a function of the landmarks."""

    mean_landmarks: Floats
    """(68,3)"""
    mean: Floats
    """(P,3)"""
    slopes: Floats
    """(68,3,P,3)"""

    def __call__(self, landmarks: Floats) -> Floats:
        """(n,P,3) for (n,68,3)."""
        return self.mean + np.tensordot(landmarks - self.mean_landmarks, self.slopes, 2)


def from_heads(heads: Heads, twins: Integers) -> Linear:
    """`twins` (468,) are the vertices' mirror images."""
    right, left = np.split(np.arange(SKIN_VERTICES, heads.points.shape[1]), 2)
    points = _with_mirrored(heads.points, np.r_[twins, left, right])
    return _ridge(_with_mirrored(heads.landmarks, _LANDMARK_TWINS), points, _NOISE)


def correction(linear: Linear, photos: Photos, twins: Integers) -> Linear:
    """What the photos add to the vertices' x and y, from the landmarks' x and y."""
    misses = photos.misses(linear(photos.landmarks)[:, :SKIN_VERTICES])
    distances = np.linalg.norm(misses - misses.mean(axis=0), axis=2).mean(axis=1)
    agree = distances < _FAILED * np.median(distances)
    landmarks = _with_mirrored(photos.landmarks[agree] * (1, 1, 0), _LANDMARK_TWINS)
    misses = _with_mirrored(np.pad(misses[agree], [(0, 0), (0, 0), (0, 1)]), twins)
    return _ridge(landmarks, misses, _PHOTO_NOISE)


def corrected(linear: Linear, correction: Linear, triangles: Integers) -> Linear:
    """Each vertex also changes its depth, so that it stays on the skin."""
    mean, slopes = linear.mean.copy(), linear.slopes.copy()
    normals = vertex_normals(mean[:SKIN_VERTICES], triangles)
    gradients = -normals * normals[:, 2:] / (normals[:, 2:] ** 2 + _EDGE_ON**2)

    def on_skin(moves: Floats) -> Floats:
        return moves + (moves * gradients).sum(axis=-1, keepdims=True) * (0, 0, 1)

    mean[:SKIN_VERTICES] += on_skin(correction(linear.mean_landmarks[None])[0])
    slopes[:, :, :SKIN_VERTICES] += on_skin(correction.slopes)
    return Linear(linear.mean_landmarks, mean, slopes)


def tied(linear: Linear, ties: Ties, landmarks: Floats) -> MeshMap:
    """The map that meets the ties, with the modes that matter most for (n,68,3) usual landmarks."""
    skull = len(linear.mean) - SKIN_VERTICES
    gain = np.pad(ties.gain, [(0, skull), (0, 0)])
    untied = np.eye(len(gain)) - gain @ np.pad(ties.of_vertices, [(0, 0), (0, skull)])
    skinning = gain @ ties.of_landmarks
    slopes = (untied @ linear.slopes).reshape(3 * BUILT_IN_COUNT, -1)

    ways = (_with_mirrored(landmarks, _LANDMARK_TWINS) - linear.mean_landmarks).reshape(
        -1, len(slopes)
    )
    root = np.linalg.cholesky(ways.T @ ways / len(ways) + np.eye(len(slopes)) * _PHOTO_NOISE**2)
    basis = np.linalg.svd(root.T @ slopes, full_matrices=False).Vh[:_MODES]
    return MeshMap(
        mean_landmarks=linear.mean_landmarks,
        mean=untied @ linear.mean + skinning @ linear.mean_landmarks,
        skinning=skinning.T,
        to_coefficients=(slopes @ basis.T).reshape(BUILT_IN_COUNT, 3, _MODES),
        basis=basis.reshape(_MODES, -1, 3),
    )


def _with_mirrored(points: Floats, twins: Integers) -> Floats:
    return np.concatenate([points, points[:, twins] * MIRROR])


def _ridge(landmarks: Floats, points: Floats, noise: Floats | float) -> Linear:
    mean_landmarks, mean, count = landmarks.mean(axis=0), points.mean(axis=0), len(points)
    inputs = (landmarks - mean_landmarks).reshape(count, -1)
    penalty = np.diag(np.broadcast_to(noise, mean_landmarks.shape).ravel() ** 2)
    covariance = inputs.T @ (points - mean).reshape(count, -1) / count
    slopes = np.linalg.solve(inputs.T @ inputs / count + penalty, covariance)
    return Linear(mean_landmarks, mean, slopes.reshape(*mean_landmarks.shape, *mean.shape))
