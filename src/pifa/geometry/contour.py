"""The jaw that slides along the visible outline, as dlib and 300-W label it."""

import math

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.compiled import kernel
from pifa.geometry.pose import direction, project, roll_of
from pifa.geometry.shape_model import ShapeModel, synthesize

# Points this near to the outermost, in millimetres, share the weight, so a turn is smooth.
_SOFTNESS = 0.7


@kernel
def slides(path: Integers) -> bool:
    """Whether a path has anywhere to go."""
    return bool(path[0] != path[-1])


def sliding_points(paths: Integers) -> Flags:
    return np.array([slides(path) for path in paths])


@kernel
def outline_weights(projection: Floats, shape: Floats, paths: Integers) -> Floats:
    """Weights (L,C) over each of the (L,C) paths, which pick its outermost point in the image."""
    weights = np.zeros(paths.shape)
    cos, sin = direction(roll_of(projection))
    # The direction in the head that the image shows as sideways, once roll is undone.
    x = cos * projection[0, 0] + sin * projection[1, 0]
    z = cos * projection[0, 2] + sin * projection[1, 2]
    for i in range(len(paths)):
        if not slides(paths[i]):
            weights[i, 0] = 1.0
            continue
        outward = math.copysign(1 / (_SOFTNESS * math.hypot(x, z)), shape[paths[i, 0], 0])
        furthest, total = -math.inf, 0.0
        for step in range(paths.shape[1]):
            point = paths[i, step]
            weights[i, step] = outward * (x * shape[point, 0] + z * shape[point, 2])
            furthest = max(furthest, weights[i, step])
        for step in range(paths.shape[1]):
            weights[i, step] = math.exp(weights[i, step] - furthest)
            total += weights[i, step]
        for step in range(paths.shape[1]):
            weights[i, step] /= total
    return weights


@kernel
def slide(projection: Floats, shape: Floats, paths: Integers, offsets: Floats) -> Floats:
    """The (L,3) points of a (P,3) shape that a 2D labelling marks under this projection."""
    weights = outline_weights(projection, shape, paths)
    marked = np.empty((len(paths), 3))
    for i in range(len(paths)):
        for axis in range(3):
            position = offsets[i, axis]
            for step in range(paths.shape[1] if slides(paths[i]) else 1):
                position += weights[i, step] * shape[paths[i, step], axis]
            marked[i, axis] = position
    return marked


@kernel
def contours(model: ShapeModel, projections: Floats, coefficients: Floats) -> Floats:
    """(n,N,2): the contour points of n faces."""
    mean, basis, _, paths, offsets = model
    found = np.empty((len(projections), len(paths), 2))
    for face in range(len(found)):
        head = synthesize(mean, basis, coefficients[face], len(mean))
        project(projections[face], slide(projections[face], head, paths, offsets), found[face])
    return found
