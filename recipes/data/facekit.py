"""The 3D landmark model, from heads sampled out of ICT-FaceKit.

As a command, it writes the package's `surface.npy` from the folder that it is given.
"""

import sys
from pathlib import Path

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.geometry import surface
from pifa.geometry.scheme import BUILT_IN, STEADY_POINTS, Scheme
from pifa.geometry.shape_model import ShapeModel, build_shape_model, farthest_points, superimpose

SAMPLES, MODES, PATH_LENGTH = 10_000, 48, 7
TO_OUR_AXES = np.array([10.0, -10.0, -10.0])  # from centimetres, y up and z out of the face
SKIN_TRIANGLES, SKIN_VERTICES = 22_288, 11_248
SURFACE_POINTS = 700  # on each side
RIGHT_JAW = range(8)
NORMAL_RADIUS = 10.0  # mm; a lid's or a lip's own normal says little about what hides it


def sample_expressions(names: list[str], count: int, rng: np.random.Generator) -> Floats:
    """(count,53) weights: a few actions at once, mostly the same on both sides of the face."""
    actions = sorted({name.removesuffix("_L").removesuffix("_R") for name in names})
    common = {"jawOpen": 0.35, "mouthSmile": 0.35, "eyeBlink": 0.2}
    chance = np.array([common.get(action, 0.12) for action in actions])
    strength = rng.beta(1.2, 2, (count, len(actions))) * (
        rng.random((count, len(actions))) < chance
    )
    of_name = [actions.index(name.removesuffix("_L").removesuffix("_R")) for name in names]
    weights = strength[:, of_name]
    weights *= np.where(rng.random(weights.shape) < 0.15, rng.random(weights.shape), 1)
    # This one only brings the lips together over an open jaw.
    weights[:, names.index("mouthClose")] *= weights[:, names.index("jawOpen")]
    return weights


def cheek_path(skin: Floats, start: Floats, axis_depth: float) -> Integers:
    """Vertices at a jaw point's height, evenly round the cheek towards the middle of the face."""
    outward = skin[:, 0] * np.sign(start[0])
    level = np.abs(skin[:, 1] - start[1]) < 2.5
    ahead = np.flatnonzero(level & (skin[:, 2] < start[2]) & (outward > 0.42 * abs(start[0])))
    bearing = np.arctan2(axis_depth - skin[ahead, 2], outward[ahead])
    first = np.arctan2(axis_depth - start[2], abs(start[0]))
    wanted = np.linspace(first, bearing.max(), PATH_LENGTH)[1:]
    return ahead[np.abs(bearing - wanted[:, None]).argmin(axis=1)]


def patch_normals(skin: Floats, triangles: Integers, patches: Floats) -> Floats:
    """(N,3) unit normals of patches, given as (N,T) memberships of the triangles."""
    a, b, c = skin[triangles].transpose(1, 0, 2)
    normals = patches @ np.cross(b - a, c - a)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def facekit_model(folder: Path, scheme: Scheme) -> ShapeModel:
    kit, anatomy = np.load(folder / "ict_facekit.npz"), np.load(folder / "anatomical68.npz")
    neutral = kit["neutral"] * TO_OUR_AXES
    deltas = np.concatenate([kit["identity"], kit["expression"]]) * TO_OUR_AXES
    vertices, offsets = anatomy["vertex"], anatomy["offset"] * TO_OUR_AXES
    landmarks, skin = neutral[vertices] + offsets, neutral[:SKIN_VERTICES]

    count, mirror = len(scheme), scheme.mirror
    paths = np.repeat(np.arange(count)[:, None], PATH_LENGTH, axis=1)
    for right in RIGHT_JAW:
        path = cheek_path(skin, landmarks[right], axis_depth=landmarks[0, 2] + 10)
        twin = np.linalg.norm(skin - skin[path, None] * (-1, 1, 1), axis=2).argmin(axis=1)
        for point, own in ((right, path), (mirror[right], twin)):
            paths[point, 1:] = len(vertices) + np.arange(len(own))
            vertices = np.r_[vertices, own]
    mirror_all = np.empty(len(vertices), int)
    mirror_all[paths] = paths[mirror]

    rng = np.random.default_rng(0)
    identities = rng.standard_normal((SAMPLES, len(kit["identity"])))
    expressions = sample_expressions(kit["expression_names"].tolist(), SAMPLES, rng)
    # The offsets give the neutral head a typical real face's expression, so it stays the mean.
    weights = np.hstack([identities, expressions - expressions.mean(axis=0)])
    samples = neutral[vertices] + np.tensordot(weights, deltas[:, vertices], 1)
    samples[:, :count] += offsets

    triangles = kit["triangles"][:SKIN_TRIANGLES]
    distances = np.linalg.norm(neutral[triangles].mean(axis=1) - landmarks[:, None], axis=2)
    patches = (distances < NORMAL_RADIUS).astype(float)
    heads = skin + np.tensordot(weights[:100], deltas[:, :SKIN_VERTICES], 1)
    normals = np.array([patch_normals(head, triangles, patches) for head in heads])
    normals = np.resize(normals, (SAMPLES, count, 3))  # a hundred heads settle the mean

    # With every head also mirrored, the model is exactly symmetric.
    samples = np.concatenate([samples, samples[:, mirror_all] * (-1, 1, 1)])
    normals = np.concatenate([normals, normals[:, mirror] * (-1, 1, 1)])
    return build_shape_model(samples, normals, paths, STEADY_POINTS, MODES)


def facekit_surface(folder: Path, model: ShapeModel) -> Floats:
    """(2,S,3): points spread over the neutral skin, in the model's frame, and their normals."""
    kit, anatomy = np.load(folder / "ict_facekit.npz"), np.load(folder / "anatomical68.npz")
    landmarks = kit["neutral"][anatomy["vertex"]] + anatomy["offset"]
    head = np.concatenate([landmarks, kit["neutral"][:SKIN_VERTICES]]) * TO_OUR_AXES
    skin = superimpose(head[None], model.mean, STEADY_POINTS)[0][0, len(landmarks) :]
    front = skin[(skin[:, 0] >= 0) & (skin[:, 2] < model.mean[0, 2] + 30) & (skin[:, 1] < 110)]
    points = front[farthest_points(front, SURFACE_POINTS)]
    triangles = kit["triangles"][:SKIN_TRIANGLES]
    patches = np.linalg.norm(skin[triangles].mean(axis=1) - points[:, None], axis=2) < NORMAL_RADIUS
    half = np.stack([points, patch_normals(skin, triangles, patches.astype(float))])
    return np.hstack([half, half * (-1, 1, 1)])


if __name__ == "__main__":
    kit = Path(sys.argv[1])
    skin = facekit_surface(kit, facekit_model(kit, Scheme.built_in(BUILT_IN)))
    np.save(surface.PATH, skin.astype(np.float16))
