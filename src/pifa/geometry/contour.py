"""The jaw that slides along the visible outline, as dlib and 300-W label it.

Each jaw point has a path of points across the cheek. Its contour point is the place on that path
which lies furthest out in the image.
"""

import math

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.compiled import kernel
from pifa.geometry.pose import direction, project, roll_of
from pifa.geometry.shape_model import synthesize

# Points within this many millimetres of the outermost one share its weight, so that the contour
# point moves smoothly as the head turns.
SOFTNESS = 0.7


@kernel
def sliding_points(paths: Integers) -> Flags:
    """(L,): which paths lead anywhere. That of a fixed point only repeats the point."""
    sliding = np.empty(len(paths), np.bool_)
    for i in range(len(paths)):
        sliding[i] = paths[i, 0] != paths[i, -1]
    return sliding


def fixed_paths(points: Integers, length: int) -> Integers:
    """(L,length) paths that keep each of these points in its place."""
    return points[:, None].repeat(length, axis=1)


@kernel
def outline_weights(rotation: Floats, shape: Floats, paths: Integers) -> Floats:
    """(L,C) weights over the (L,C) paths: a softmax of how far out each step is in the image."""
    weights, sliding = np.zeros(paths.shape), sliding_points(paths)
    cos, sin = direction(roll_of(rotation))
    # (x, z) is the direction in the head that the image shows as sideways, once roll is undone.
    x = cos * rotation[0, 0] + sin * rotation[1, 0]
    z = cos * rotation[0, 2] + sin * rotation[1, 2]
    for i in range(len(paths)):
        if not sliding[i]:
            weights[i, 0] = 1.0
            continue
        outward = math.copysign(1 / (SOFTNESS * math.hypot(x, z)), shape[paths[i, 0], 0])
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
def slide(rotation: Floats, shape: Floats, paths: Integers, offsets: Floats) -> Floats:
    """The (L,3) points of a (P,3) shape that a 2D labelling marks at this rotation."""
    weights = outline_weights(rotation, shape, paths)
    marked, sliding = np.empty((len(paths), 3)), sliding_points(paths)
    for i in range(len(paths)):
        for axis in range(3):
            position = offsets[i, axis]
            for step in range(paths.shape[1] if sliding[i] else 1):
                position += weights[i, step] * shape[paths[i, step], axis]
            marked[i, axis] = position
    return marked


@kernel
def contours(
    scale: Floats,
    rotation: Floats,
    translation: Floats,
    coefficients: Floats,
    mean: Floats,
    basis: Floats,
    paths: Integers,
    offsets: Floats,
) -> Floats:
    """(n,N,2) contour points. `FaceState.contour_points` calls this."""
    points = np.empty((len(scale), len(paths), 2))
    for face in range(len(points)):
        head = synthesize(mean, basis, coefficients[face], len(mean))
        marked = slide(rotation[face], head, paths, offsets)
        project(scale[face], rotation[face], translation[face], marked, points[face])
    return points
