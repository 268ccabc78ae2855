"""The 3D landmark model, from heads sampled out of ICT-FaceKit.

As a command, it writes the package's `surface.npy` from the kit's folder.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.geometry import surface
from pifa.geometry.contour import fixed_paths
from pifa.geometry.scheme import BUILT_IN, STEADY_POINTS, Scheme, built_in_indices
from pifa.geometry.shape_model import ShapeModel, build_shape_model, farthest_points, superimpose
from pifa.training.data.symmetry import MIRROR

SKIN_TRIANGLES, SKIN_VERTICES = 22_288, 11_248
"""The kit lists the outer skin's first."""
_TO_OUR_AXES = np.array([10.0, -10.0, -10.0])  # from centimetres, y up and z out of the face
_SAMPLES, _MODES = 10_000, 48
_HEADS_FOR_NORMALS = 100  # so many settle their mean
_NORMAL_RADIUS = 10.0  # mm. The normal of a lid or a lip itself says little about what hides it

# A sampled face shows a few actions at once, mostly weak and the same on both sides.
_ACTION_CHANCE, _COMMON_ACTIONS = 0.12, {"jawOpen": 0.35, "mouthSmile": 0.35, "eyeBlink": 0.2}
_STRENGTH_BETA = 1.2, 2
_LOPSIDED_CHANCE = 0.15

_RIGHT_JAW = built_in_indices("right_jaw_*")
_BY_THE_EAR = _RIGHT_JAW[0]
_PATH_LENGTH = 7
_PATH_HEIGHT_WITHIN = 2.5  # mm
_PATH_END = 0.42  # of a jaw point's distance from the midline. Further in lie the mouth and nose
_AXIS_BEHIND_EAR = 10  # mm: of the upright axis round which a path is evenly spaced

_SURFACE_POINTS = 700  # on each side
_SURFACE_BEHIND_EAR, _SURFACE_BOTTOM = 30, 110  # mm


class FaceKit(NamedTuple):
    """The kit, in our axes and in millimetres."""

    neutral: Floats
    """(V,3)"""
    deltas: Floats
    """(D,V,3): the identity modes, and then the expressions."""
    triangles: Integers
    expression_names: list[str]
    landmark_vertices: Integers
    """(68,)"""
    landmark_offsets: Floats
    """(68,3): from each of those vertices to its landmark."""

    @staticmethod
    def read(folder: Path) -> "FaceKit":
        kit, anatomy = np.load(folder / "ict_facekit.npz"), np.load(folder / "anatomical68.npz")
        return FaceKit(
            neutral=kit["neutral"] * _TO_OUR_AXES,
            deltas=np.concatenate([kit["identity"], kit["expression"]]) * _TO_OUR_AXES,
            triangles=kit["triangles"],
            expression_names=kit["expression_names"].tolist(),
            landmark_vertices=anatomy["vertex"],
            landmark_offsets=anatomy["offset"] * _TO_OUR_AXES,
        )

    @property
    def identities(self) -> int:
        return len(self.deltas) - len(self.expression_names)

    @property
    def landmarks(self) -> Floats:
        """(68,3), on the neutral head."""
        return self.neutral[self.landmark_vertices] + self.landmark_offsets

    def sample_expressions(self, count: int, rng: np.random.Generator) -> Floats:
        """(count,E) weights whose mean is zero.

        The landmarks' offsets give the neutral head a typical face's expression, so that head must
        stay the mean.
        """
        names = self.expression_names
        action_of = [name.removesuffix("_L").removesuffix("_R") for name in names]
        actions = sorted(set(action_of))
        chances = np.array([_COMMON_ACTIONS.get(action, _ACTION_CHANCE) for action in actions])
        shape = count, len(actions)
        strengths = rng.beta(*_STRENGTH_BETA, shape) * (rng.random(shape) < chances)
        weights = strengths[:, [actions.index(action) for action in action_of]]
        is_weakened = rng.random(weights.shape) < _LOPSIDED_CHANCE
        weights *= np.where(is_weakened, rng.random(weights.shape), 1)
        # This one only brings the lips together over an open jaw.
        weights[:, names.index("mouthClose")] *= weights[:, names.index("jawOpen")]
        return weights - weights.mean(axis=0)


def facekit_model(folder: Path, scheme: Scheme) -> ShapeModel:
    """The shape model of the built-in scheme."""
    kit, rng, mirror = FaceKit.read(folder), np.random.default_rng(0), scheme.mirror
    vertices, paths = _with_jaw_paths(kit, mirror)
    identities = rng.standard_normal((_SAMPLES, kit.identities))
    weights = np.hstack([identities, kit.sample_expressions(_SAMPLES, rng)])
    samples = kit.neutral[vertices] + np.tensordot(weights, kit.deltas[:, vertices], 1)
    samples[:, : len(scheme)] += kit.landmark_offsets

    skin, triangles = kit.neutral[:SKIN_VERTICES], kit.triangles[:SKIN_TRIANGLES]
    patches = _patches(skin, triangles, kit.landmarks)
    heads = skin + np.tensordot(weights[:_HEADS_FOR_NORMALS], kit.deltas[:, :SKIN_VERTICES], 1)
    normals = np.array([_patch_normals(head, triangles, patches) for head in heads])
    normals = np.resize(normals, (_SAMPLES, len(scheme), 3))

    # With every head also mirrored, the model is exactly symmetric.
    twins = np.empty(len(vertices), int)
    twins[paths] = paths[mirror]
    samples = np.concatenate([samples, samples[:, twins] * MIRROR])
    normals = np.concatenate([normals, normals[:, mirror] * MIRROR])
    return build_shape_model(samples, normals, paths, STEADY_POINTS, _MODES)


def _with_jaw_paths(kit: FaceKit, mirror: Integers) -> tuple[Integers, Integers]:
    """The landmarks' vertices followed by those that the jaw slides over, and the paths."""
    vertices, landmarks, skin = kit.landmark_vertices, kit.landmarks, kit.neutral[:SKIN_VERTICES]
    paths = fixed_paths(np.arange(len(vertices)), _PATH_LENGTH)
    axis_depth = landmarks[_BY_THE_EAR, 2] + _AXIS_BEHIND_EAR
    for point in _RIGHT_JAW:
        right = _cheek_path(skin, landmarks[point], axis_depth)
        left = np.linalg.norm(skin - skin[right, None] * MIRROR, axis=2).argmin(axis=1)
        for start, path in (point, right), (mirror[point], left):
            paths[start, 1:] = len(vertices) + np.arange(len(path))
            vertices = np.r_[vertices, path]
    return vertices, paths


def _cheek_path(skin: Floats, start: Floats, axis_depth: float) -> Integers:
    """Vertices at a jaw point's height, evenly round the cheek towards the middle of the face."""
    (start_x, start_y, start_z), (x, y, z) = start, skin.T
    outwards = x * np.sign(start_x)
    is_level = np.abs(y - start_y) < _PATH_HEIGHT_WITHIN
    ahead = np.flatnonzero(is_level & (z < start_z) & (outwards > _PATH_END * abs(start_x)))
    bearings = np.arctan2(axis_depth - z[ahead], outwards[ahead])
    first = np.arctan2(axis_depth - start_z, abs(start_x))
    wanted = np.linspace(first, bearings.max(), _PATH_LENGTH)[1:]
    return ahead[np.abs(bearings - wanted[:, None]).argmin(axis=1)]


def _patches(skin: Floats, triangles: Integers, points: Floats) -> Floats:
    """(N,F): 1 for each triangle that is near each of (N,3) points."""
    distances = np.linalg.norm(skin[triangles].mean(axis=1) - points[:, None], axis=2)
    return (distances < _NORMAL_RADIUS).astype(float)


def _patch_normals(skin: Floats, triangles: Integers, patches: Floats) -> Floats:
    """(N,3) unit normals of `_patches`, to which each triangle adds by its area."""
    a, b, c = skin[triangles].transpose(1, 0, 2)
    normals = patches @ np.cross(b - a, c - a)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def facekit_surface(folder: Path, model: ShapeModel) -> Floats:
    """(2,S,3): points spread over the neutral skin, in the model's frame, and their normals."""
    kit = FaceKit.read(folder)
    head = np.concatenate([kit.landmarks, kit.neutral[:SKIN_VERTICES]])
    (upright,), _ = superimpose(head[None], model.mean, STEADY_POINTS)
    skin, triangles = upright[model.landmarks :], kit.triangles[:SKIN_TRIANGLES]
    x, y, z = skin.T
    back = model.mean[_BY_THE_EAR, 2] + _SURFACE_BEHIND_EAR
    front_half = skin[(x >= 0) & (z < back) & (y < _SURFACE_BOTTOM)]
    points = front_half[farthest_points(front_half, _SURFACE_POINTS)]
    half = np.stack([points, _patch_normals(skin, triangles, _patches(skin, triangles, points))])
    return np.hstack([half, half * MIRROR])


if __name__ == "__main__":
    kit_folder = Path(sys.argv[1])
    shape_model = facekit_model(kit_folder, Scheme.built_in(BUILT_IN))
    np.save(surface.PATH, facekit_surface(kit_folder, shape_model).astype(np.float16))
