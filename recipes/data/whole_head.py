"""ICT-FaceKit's whole head, moved by the shape model's coefficients and coloured from a photo."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.mesh import Mesh, Part
from pifa.geometry.scheme import STEADY_POINTS
from pifa.geometry.shape_model import ShapeModel, superimpose
from pifa.geometry.state import Projection
from recipes.data.facekit import SKIN_TRIANGLES, SKIN_VERTICES, TO_OUR_AXES, sample_expressions

SAMPLES = 1500
EYEBALLS = np.r_[42_572:44_108, 45_704:47_240]  # their triangles
MIDDLE = np.array([0, -10, 75])  # of the head, in millimetres
MOUTH_GRID = 9, 21


class WholeHead(NamedTuple):
    mean: Floats
    """(V,3). The last vertices span the mouth, and take the photo's teeth."""
    basis: Floats
    """(K,V,3)"""
    triangles: Integers
    normals: Floats
    creases: Floats
    """(V,): how much light reaches each vertex, as in the folds of an ear."""
    twins: Integers
    """(V,): each vertex's mirror image."""
    nearest_front: Integers
    """(V,): the nearest vertex that a frontal photo shows well."""
    jaw_drop: Floats
    """(K,): the coefficients of a wide-open mouth."""

    def vertices(self, coefficients: Floats) -> Floats:
        return self.mean + np.tensordot(coefficients.astype(np.float32), self.basis, 1)


def ramp(values: Floats, low: float, high: float) -> Floats:
    return np.clip((values - low) / (high - low), 0, 1)


def grid_triangles(rows: int, columns: int) -> Integers:
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.concatenate([corners + (0, 1, columns), corners + (1, columns + 1, columns)])


def mouth_weights() -> Floats:
    """(M,68): a sheet between the lips' outer edges."""
    along, down = np.linspace(0, 6, MOUTH_GRID[1]), np.linspace(0, 1, MOUTH_GRID[0])[:, None, None]
    hats = np.maximum(1 - np.abs(along[:, None] - np.arange(7)), 0)
    upper, lower = (hats @ np.eye(68)[own] for own in (np.r_[48:55], np.r_[48, 59:53:-1]))
    return ((1 - down) * upper + down * lower).reshape(-1, 68)


def whole_head(folder: Path, model: ShapeModel) -> WholeHead:
    kit, anatomy, rng = (
        np.load(folder / "ict_facekit.npz"),
        np.load(folder / "anatomical68.npz"),
        np.random.default_rng(0),
    )
    used, eyes = np.unique(kit["triangles"][EYEBALLS], return_inverse=True)
    used = np.r_[anatomy["vertex"], :SKIN_VERTICES, used]
    neutral = kit["neutral"][used] * TO_OUR_AXES
    neutral[:68] += anatomy["offset"] * TO_OUR_AXES
    deltas = (np.concatenate([kit["identity"], kit["expression"]])[:, used] * TO_OUR_AXES).astype(
        np.float32
    )
    names = kit["expression_names"].tolist()
    expressions = sample_expressions(names, SAMPLES, rng)
    weights = np.hstack(
        [
            rng.standard_normal((SAMPLES, len(kit["identity"]))),
            expressions - expressions.mean(axis=0),
        ]
    )
    heads = superimpose(
        neutral + np.tensordot(weights.astype(np.float32), deltas, 1), model.mean, STEADY_POINTS
    )[0]
    heads -= heads[:, :68].mean(axis=1, keepdims=True)
    coefficients = model.coefficients_of(heads[:, :68])
    heads = np.hstack([heads[:, 68:], mouth_weights() @ heads[:, :68] + (0, 0, 9)])
    modes = np.tensordot(np.linalg.pinv(np.c_[np.ones(SAMPLES), coefficients]), heads, 1).astype(
        np.float32
    )
    jaw_drop = np.linalg.lstsq(weights, coefficients)[0][
        len(kit["identity"]) + names.index("jawOpen")
    ]

    parts = (
        kit["triangles"][:SKIN_TRIANGLES],
        SKIN_VERTICES + eyes.reshape(-1, 3),
        len(used) - 68 + grid_triangles(*MOUTH_GRID)[:, ::-1],
    )
    mean, triangles = modes[0], np.concatenate(parts).astype(np.int32)
    part = Part(triangles, np.zeros((len(triangles), 3, 3)), np.zeros((1, 1, 4)))
    normals = Mesh(mean.astype(float), (part,)).normals
    normals[-np.prod(MOUTH_GRID) :] = 0, 0, -1
    front = np.flatnonzero((seen_in(mean, np.eye(3)) > 0.9) & (normals[:, 2] < -0.3))
    twins, nearest = (
        KDTree(mean).query(mean * (-1, 1, 1))[1],
        front[KDTree(mean[front]).query(mean)[1]],
    )
    return WholeHead(
        mean,
        modes[1:],
        triangles,
        normals,
        _creases(mean, triangles, normals),
        twins,
        nearest,
        jaw_drop,
    )


def _creases(mean: Floats, triangles: Integers, normals: Floats) -> Floats:
    edges = sparse.coo_array(
        (np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel()))
    )
    edges, smooth = (edges + edges.T).tocsr(), mean
    for _ in range(12):
        smooth = edges @ smooth / edges.sum(axis=1)[:, None]
    return 1 - 0.55 * ramp(((smooth - mean) * normals).sum(axis=1), -0.3, 2.5)


def seen_in(vertices: Floats, rotation: Floats) -> Floats:
    """(V,) 0..1: how far a photo's colour at each vertex is the face's, by its bearing."""
    bearings = (vertices - MIDDLE) * (1, 0.6, 1)
    facing = -bearings @ rotation[2] / np.linalg.norm(bearings, axis=1)
    return (
        ramp(facing, 0.3, 0.55) * ramp(vertices[:, 1], -125, -100) * ramp(-vertices[:, 2], -70, -50)
    )


def colours_from(
    photo: Pixels,
    projection: Projection,
    vertices: Floats,
    head: WholeHead,
    rng: np.random.Generator,
) -> Floats:
    """(V,3): the photo's where it shows the face or its mirror image, and plain skin elsewhere."""
    places = projection.project(vertices)
    seen = np.stack(
        [
            map_coordinates(plane, places.T[::-1], np.float32, 1, "nearest")
            for plane in photo.transpose(2, 0, 1)
        ],
        1,
    )
    margin = np.minimum(*np.minimum(places, len(photo) - 1 - places).T)
    own = seen_in(head.mean, projection.rotation) * ramp(margin, -4, 4)
    twin = (1 - own) * own[head.twins]
    cheeks = (own > 0.9) & (np.abs(head.mean[:, 1] + 8) < 14) & (np.abs(head.mean[:, 0]) > 20)
    skin = np.median(seen[cheeks if cheeks.any() else slice(None)], axis=0) * rng.uniform(
        0.75, 1.05
    )
    face = own[:, None] * seen + twin[:, None] * seen[head.twins]
    rest = (1 - own - twin)[:, None]
    # A beard or a shadow goes on for a way, and blotches keep the rest from being flat.
    edge = (face + rest * skin)[head.nearest_front]
    carried = np.exp(
        -np.linalg.norm(head.mean - head.mean[head.nearest_front], axis=1) / rng.uniform(5, 45)
    )[:, None]
    blotches = np.sin(
        head.mean @ rng.normal(0, 0.04, (3, 6)) + rng.uniform(0, 6.3, 6)
    ) @ rng.normal(0, 0.035, 6)
    shade = head.creases * (1 + blotches + rng.normal(0, 0.02, len(own)))
    return face + rest * (carried * edge + (1 - carried) * skin) * shade[:, None]
