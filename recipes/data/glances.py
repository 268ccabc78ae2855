"""Faces whose irises are drawn anew, because people in photos mostly look at the camera.

The drawn centre is an exact label. Lengths are in millimetres.
"""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.training.data.faces import Faces
from recipes.data.eyes import EYES, Eye, Surroundings, copies_with_plain_eyes

_LEAST_OPENING = 7.0  # between the lids, for an iris to be seen
_GLANCE = np.array([6.0, 3.6])  # the furthest that it moves across and down: 35 and 20 degrees
_IRIS_RADII, _PUPIL_RADII, _PUPIL_BRIGHTNESS = (5.3, 6.4), (1.4, 2.6), (0.2, 0.7)
_REST = np.array([0.0, -2.2, -3.0])  # from the middle of an eye's corners to its iris at rest
_SOFTNESS = 1.2, 2.2  # of the drawn edges, in pixels
# The white is as bright as the brightest of the eye or more, but less coloured.
_WHITE_QUANTILE, _WHITE_GAINS, _WHITE_COLOUR = 0.9, (0.95, 1.5), (0.3, 0.9)
_IRIS_QUANTILES = 0.05, 0.35
_LID_SHADOWS, _SHADOW_DEPTH, _CORNER_SHADOW = (0.2, 0.7), 0.12, 0.45  # the depth is in eye widths
_LOOKS = [i for i, name in enumerate(BLENDSHAPES) if name.startswith("eyeLook")]


def glancing(faces: Faces, count: int, rng: np.random.Generator) -> Faces:
    """Copies of faces with open eyes, which look in random directions."""
    points, lids = faces.contour_points, [(eye.upper[1:3], eye.lower[1:3]) for eye in EYES]
    gaps = np.linalg.norm([points[:, upper] - points[:, lower] for upper, lower in lids], axis=3)
    is_open = gaps.mean(axis=2).min(axis=0) > _LEAST_OPENING * faces.projection.scale
    made = copies_with_plain_eyes(faces.take(np.flatnonzero(is_open)), count, rng)
    made.blendshapes[:, _LOOKS] = np.nan
    for i, (image, points) in enumerate(zip(made.images, made.contour_points, strict=True)):
        pose, glance = made.projection[i], np.r_[_GLANCE * rng.uniform(-1, 1, 2), 0]
        seed = rng.integers(2**32)  # so that both eyes are drawn alike
        for side, eye in enumerate(EYES):
            middle = points[[eye.upper[0], eye.upper[-1]]].mean(axis=0)
            made.irises[i, side] = centre = middle + pose.axes @ (_REST + glance)
            _draw_eye(image, points, eye, centre, float(pose.scale), np.random.default_rng(seed))
    return made


def _draw_eye(
    image: Pixels, points: Floats, eye: Eye, centre: Floats, scale: float, rng: np.random.Generator
) -> None:
    """Fill the opening between the lids with a white and an iris, in the eye's own colours."""
    around = Surroundings.of(image, points[eye.upper])
    width, softness = abs(around.span), rng.uniform(*_SOFTNESS)
    below_lid = around.y - around.heights(points[eye.upper])
    inside = width * np.minimum(below_lid, around.heights(points[eye.lower]) - around.y)
    old = image[around.near].astype(float)
    if not (inside > 0).any():  # The eye lies outside the image.
        return

    def share(pixels_inside: Floats) -> Floats:
        return np.clip(pixels_inside / softness + 0.5, 0, 1)[:, None]

    white = np.quantile(old[inside > 0], _WHITE_QUANTILE, axis=0) * rng.uniform(*_WHITE_GAINS)
    white = white.mean() + rng.uniform(*_WHITE_COLOUR) * (white - white.mean())
    drawn = white * (1 - _CORNER_SHADOW * (2 * around.x[:, None] - 1) ** 2)
    iris = np.quantile(old[inside > 0], rng.uniform(*_IRIS_QUANTILES), axis=0)
    apart = np.abs(around.corner + around.span * (around.x + 1j * around.y) - centre @ (1, 1j))
    for radii, colour in (
        (_IRIS_RADII, iris),
        (_PUPIL_RADII, iris * rng.uniform(*_PUPIL_BRIGHTNESS)),
    ):
        drawn += share(scale * rng.uniform(*radii) - apart) * (colour - drawn)
    drawn *= 1 - rng.uniform(*_LID_SHADOWS) * np.clip(1 - below_lid[:, None] / _SHADOW_DEPTH, 0, 1)
    image[around.near] = np.rint(old + share(inside) * (drawn - old)).clip(0, 255)
