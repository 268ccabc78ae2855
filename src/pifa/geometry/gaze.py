"""Eyeballs in the head, and how they must turn for the irises to be where they are seen."""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.compiled import kernel, small_kernel
from pifa.geometry.eyes import EYE_POINTS, mean_over
from pifa.geometry.head import along
from pifa.geometry.perspective import towards
from pifa.geometry.scheme import built_in_indices

_CORNERS = np.reshape(
    built_in_indices("right_eye_outer right_eye_inner left_eye_outer left_eye_inner"), (2, 2)
)
"""Of each eye. They hold an eyeball's place, as the lids move with a blink and with the gaze."""


class Eyeball(NamedTuple):
    """In millimetres. The first two lead from the middle of the corners to its centre."""

    down: float
    back: float
    radius: float


EYEBALL = Eyeball(down=-2.4, back=6.5, radius=10.5)
"""`recipes.mesh.eyeballs` measures the centre. The radius is an adult's, up to the pupil."""

# In millimetres.
_IRIS_RADIUS = 5.85  # it hardly differs between adults
_IRIS_NOISE = 1.0  # the standard deviation of a seen iris from the true one
_MAX_STRAY = 4.0  # from its eyeball. Only a hidden iris is guessed to be further off

_USUAL_TURN = 0.35  # the standard deviation of the sine of an eye's turn in the head
_MAX_TURN = 0.85  # the sine of 58 degrees, further than an eye can turn
_STEPS = 4  # of Gauss-Newton
# An iris's centre and its rim, in MediaPipe's order: to the image's right, up, left and down.
_IRIS = _IRIS_RADIUS * np.array([(0.0, 0.0), (1, 0), (0, -1), (-1, 0), (0, 1)])


@kernel
def _centres(eyeball: Eyeball, landmarks: Floats) -> Floats:
    """(2,3): the centres of the right and the left one, among (68,3) landmarks."""
    centres, way = np.empty((2, 3)), (0.0, eyeball.down, eyeball.back)
    for eye in range(2):
        for axis in range(3):
            middle = (landmarks[_CORNERS[eye, 0], axis] + landmarks[_CORNERS[eye, 1], axis]) / 2
            centres[eye, axis] = middle + way[axis]
    return centres


@small_kernel
def turn_of_eyes(
    irises: Floats,
    visibility: Floats,
    eyeball: Eyeball,
    landmarks: Floats,
    scale: float,
    rotation: Floats,
    origin: Floats,
) -> Floats:
    """(3,): the direction in a `Head` that both eyes look in, from (2,2) irises in the image.

    Each eye counts as far as its points are visible. From the side, an iris hardly moves as the
    eye turns sideways, so a weak prior holds the eyes to the head's direction there.
    """
    # The irises' weighted mean, from their eyeballs' centres and in radii.
    centres, seen, total = _centres(eyeball, landmarks), np.zeros(2), 0.0
    for eye in range(2):
        # Even if neither is visible, there must be a mean.
        weight = mean_over(visibility, EYE_POINTS[eye]) + 1e-6
        total += weight
        for axis in range(2):
            iris = (irises[eye, axis] - origin[axis]) / scale
            seen[axis] += weight * (iris - along(rotation[axis], centres[eye])) / eyeball.radius

    prior, gaze = (_IRIS_NOISE / eyeball.radius / _USUAL_TURN) ** 2 / 2, np.array([0.0, 0.0, -1.0])
    for _ in range(_STEPS):
        # These are the normal equations for a step in the gaze's x and y. Its z follows from them.
        xx, xy, yy, x_miss, y_miss = prior, 0.0, prior, -prior * gaze[0], -prior * gaze[1]
        for axis in range(2):
            by_x = rotation[axis, 0] - rotation[axis, 2] * gaze[0] / gaze[2]
            by_y = rotation[axis, 1] - rotation[axis, 2] * gaze[1] / gaze[2]
            miss = seen[axis] / total - along(rotation[axis], gaze)
            xx, xy, yy = xx + by_x * by_x, xy + by_x * by_y, yy + by_y * by_y
            x_miss, y_miss = x_miss + by_x * miss, y_miss + by_y * miss
        x = gaze[0] + (yy * x_miss - xy * y_miss) / (xx * yy - xy * xy)
        y = gaze[1] + (xx * y_miss - xy * x_miss) / (xx * yy - xy * xy)
        excess = max(math.hypot(x, y) / _MAX_TURN, 1.0)
        gaze[0], gaze[1] = x / excess, y / excess
        gaze[2] = -math.sqrt(1 - gaze[0] ** 2 - gaze[1] ** 2)
    return gaze


@kernel
def iris_vertices(
    irises: Floats,
    gaze: Floats,
    eyeball: Eyeball,
    landmarks: Floats,
    scale: float,
    rotation: Floats,
    origin: Floats,
) -> Floats:
    """(10,3) in a `Head`: each iris's centre, on the ray through its pixel, and its rim."""
    centres, vertices = _centres(eyeball, landmarks), np.empty((2 * len(_IRIS), 3))
    turn = towards(np.array([-gaze[0], -gaze[1], -gaze[2]]))
    for eye in range(2):
        on_eyeball = centres[eye]
        for axis in range(3):
            on_eyeball[axis] += eyeball.radius * gaze[axis]
        x = (irises[eye, 0] - origin[0]) / scale - along(rotation[0], on_eyeball)
        y = (irises[eye, 1] - origin[1]) / scale - along(rotation[1], on_eyeball)
        excess = max(math.hypot(x, y) / _MAX_STRAY, 1.0)
        for axis in range(3):
            centre = on_eyeball[axis] + (rotation[0, axis] * x + rotation[1, axis] * y) / excess
            for i in range(len(_IRIS)):
                rim = turn[axis, 0] * _IRIS[i, 0] + turn[axis, 1] * _IRIS[i, 1]
                vertices[eye * len(_IRIS) + i, axis] = centre + rim
    return vertices
