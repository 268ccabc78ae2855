"""From the cascade's last estimate to the arrays that a `Face` holds."""

import math

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.cascade.regressor import COVERED, DETAILS, MOVE_X, MOVE_Y, TURNED, Estimate
from pifa.compiled import kernel
from pifa.geometry.contour import slide, slides
from pifa.geometry.pose import angles_from_rotation, decompose, project
from pifa.geometry.shape_model import ShapeModel, synthesize
from pifa.geometry.visibility import turned_logits
from pifa.geometry.windows import extent

Measures = tuple[Floats, Floats, Floats, Floats, Floats, Flags, Floats, Floats, float, float, float]


def whole_details(model: ShapeModel, estimate: Estimate, details: Floats) -> Floats:
    """(n,N,DETAILS), with geometry's word on what is hidden where no regressor had one."""
    if details.size and not math.isnan(details[0, 0, TURNED]):
        return details
    count = len(model.paths)
    whole = details.copy() if details.size else np.zeros((len(details), count, DETAILS))
    for own, projection, coefficients in zip(whole, *estimate[:2], strict=True):
        head = synthesize(model.mean, model.basis, coefficients, len(model.normals))
        own[:, TURNED] = turned_logits(head, projection, model.normals)[:count]
    whole[..., COVERED] = -np.inf
    return whole


@kernel
def measure(
    projection: Floats,
    coefficients: Floats,
    details: Floats,
    mean: Floats,
    basis: Floats,
    paths: Integers,
    contour_offsets: Floats,
    landmarks: int,
    height: int,
    width: int,
) -> Measures:
    """One face's array fields in `Face`'s order, then its rotation, yaw, pitch and roll."""
    count = len(paths)
    points, contour, rotation = np.empty((count, 2)), np.empty((count, 2)), np.empty((3, 3))
    scale = decompose(projection, rotation)
    head = synthesize(mean, basis, coefficients, len(mean))
    project(projection, head, points)
    project(projection, slide(projection, head, paths, contour_offsets), contour)

    visibility, turned = np.empty(count), np.empty(count, np.bool_)
    for i in range(count):
        turned_odds, covered_odds = details[i, TURNED], details[i, COVERED]
        for axis in (MOVE_X, MOVE_Y):
            contour[i, axis] += details[i, axis]
            if not slides(paths[i]):  # a jaw point's move is the outline's, not the bone's
                points[i, axis] += details[i, axis]
        inside = -0.5 <= points[i, 0] <= width - 0.5 and -0.5 <= points[i, 1] <= height - 0.5
        visibility[i] = inside / ((1 + math.exp(turned_odds)) * (1 + math.exp(covered_odds)))
        turned[i] = turned_odds > 0

    points_3d, shape = _lift(points, head, scale, rotation, landmarks)
    box = np.empty(4)
    box[0], box[1], box[2], box[3] = extent(points[:landmarks], 1.0, 0.0)
    yaw, pitch, roll = angles_from_rotation(rotation)
    return points, contour, points_3d, shape, visibility, turned, box, rotation, yaw, pitch, roll


@kernel
def _lift(
    points: Floats, head: Floats, scale: float, rotation: Floats, landmarks: int
) -> tuple[Floats, Floats]:
    """The points with the head's depth, and those without their pose."""
    count = len(points)
    points_3d, shape = np.empty((count, 3)), np.empty((count, 3))
    x = y = z = 0.0
    for i in range(count):
        depth = (
            rotation[2, 0] * head[i, 0] + rotation[2, 1] * head[i, 1] + rotation[2, 2] * head[i, 2]
        )
        points_3d[i, 0], points_3d[i, 1], points_3d[i, 2] = (
            points[i, 0],
            points[i, 1],
            scale * depth,
        )
        if i < landmarks:
            x, y = x + points[i, 0] / landmarks, y + points[i, 1] / landmarks
            z += scale * depth / landmarks
    for i in range(count):
        points_3d[i, 2] -= z
        for axis in range(3):
            shape[i, axis] = (
                rotation[0, axis] * (points_3d[i, 0] - x)
                + rotation[1, axis] * (points_3d[i, 1] - y)
                + rotation[2, axis] * points_3d[i, 2]
            ) / scale
    return points_3d, shape
