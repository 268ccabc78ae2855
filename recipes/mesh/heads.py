"""MediaPipe's vertices on heads sampled from ICT-FaceKit. They teach the mesh its depth."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from pifa.arrays import Floats, Integers
from pifa.face_mesh import parts
from pifa.geometry.scheme import built_in_indices
from pifa.geometry.shape_model import ShapeModel, farthest_points
from recipes.data.facekit import SKIN_TRIANGLES, SKIN_VERTICES, FaceKit
from recipes.data.whole_head import sampled_heads

_SAMPLES = 3000
_SKULL_POINTS = 40  # on each side. With so many, their box is within 2 mm of the skull's
_SKULL_DOWN_TO = built_in_indices("right_jaw_3")  # below the ears' lobes, the neck begins
_STEPS = 4  # along each edge of a triangle of the skin: the places are then under 1 mm apart
_DEPTH_WEIGHT = 0.3  # under 1, so that a vertex changes its depth sooner than its x and y


class Places(NamedTuple):
    """P places on the kit's skin."""

    corners: Integers
    """(P,3): the vertices of the triangle that each lies in."""
    weights: Floats
    """(P,3) barycentric."""

    def on(self, vertices: Floats) -> Floats:
        """(...,P,3) for (...,V,3) vertices."""
        return np.einsum("pc,...pcd->...pd", self.weights, vertices[..., self.corners, :])


class Registration(NamedTuple):
    places: Places
    twins: Integers
    """(468,): each vertex's mirror image."""

    @staticmethod
    def read(data: Path) -> "Registration":
        file = np.load(data / "mesh/mesh_on_facekit.npz")
        return Registration(Places(file["corners"], file["barycentric"]), file["mirror"])


def slid(places: Places, moves: Floats, kit: FaceKit) -> Places:
    """The places that a frontal view shows (468,2) millimetres further on.

    Moving x and y alone would lift a vertex off a slope, as of the nose's bridge. The lips and the
    lids' edges stay, since the nearest skin there may be that of the other lip or lid.
    """
    steps = [(a, b, _STEPS - a - b) for a in range(_STEPS + 1) for b in range(_STEPS + 1 - a)]
    triangles = kit.triangles[:SKIN_TRIANGLES]
    dense = Places(triangles.repeat(len(steps), 0), np.tile(steps, (len(triangles), 1)) / _STEPS)
    wanted, metric = places.on(kit.neutral) + np.pad(moves, [(0, 0), (0, 1)]), (1, 1, _DEPTH_WEIGHT)
    _, nearest = KDTree(dense.on(kit.neutral) * metric).query(wanted * metric)
    edges = [*parts.LIPS, *np.ravel(parts.RIGHT_EYE), *np.ravel(parts.LEFT_EYE)]
    stays = np.isin(np.arange(parts.SKIN_VERTICES), edges)[:, None]
    return Places(
        *(np.where(stays, old, new[nearest]) for old, new in zip(places, dense, strict=True))
    )


def skull_vertices(kit: FaceKit) -> Integers:
    """Those on the hull of the head above its neck: the right side's, and then their twins."""
    skin = kit.neutral[:SKIN_VERTICES]
    above_neck = np.flatnonzero(skin[:, 1] < kit.landmarks[_SKULL_DOWN_TO, 1])
    hull = above_neck[ConvexHull(skin[above_neck]).vertices]
    hull = hull[skin[hull, 0] <= 0]
    right = hull[farthest_points(skin[hull], _SKULL_POINTS)]
    _, left = KDTree(skin).query(skin[right] * (-1, 1, 1))
    return np.r_[right, left]


class Heads(NamedTuple):
    """In the shape model's frame."""

    landmarks: Floats
    """(n,68,3)"""
    points: Floats
    """(n,P,3): the mesh's vertices, and then the skull's."""


def sample_heads(kit: FaceKit, places: Places, model: ShapeModel) -> Heads:
    rng, skull = np.random.default_rng(0), skull_vertices(kit)
    identities = rng.standard_normal((_SAMPLES, kit.identities))
    weights = np.hstack([identities, kit.sample_expressions(_SAMPLES, rng)])
    vertices = np.r_[skull, places.corners.ravel()]
    landmarks, heads = sampled_heads(kit, weights, vertices, model)
    corners = len(skull) + np.arange(places.corners.size).reshape(-1, 3)
    return Heads(
        landmarks, np.hstack([Places(corners, places.weights).on(heads), heads[:, : len(skull)]])
    )
