"""Faces with their eyes closed by a warp: people seldom keep a photo of a blink."""

import numpy as np
from scipy.ndimage import map_coordinates

from pifa.arrays import Floats, Pixels
from pifa.training.data.faces import Faces

# Each lid from corner to corner, left to right in the image.
LIDS = ([36, 37, 38, 39], [36, 41, 40, 39]), ([42, 43, 44, 45], [42, 47, 46, 45])
SKIN = 0.3  # the strip above an eye that is stretched over it, in eye widths
LASHES = 0.07  # the dark edge of the lid, which moves whole


def lower_lid(image: Pixels, upper: Floats, lower: Floats, share: float) -> None:
    """Draw the upper lid down by this share of the way to the lower one, in place."""
    corner, span = upper[0] @ (1, 1j), (upper[-1] - upper[0]) @ (1, 1j)
    rows, columns = np.indices(image.shape[:2])
    # In the eye's own frame its corners are 0 and 1, and the imaginary axis points down.
    eye = (columns + 1j * rows - corner) / span
    near = (eye.real > 0) & (eye.real < 1) & (np.abs(eye.imag) < 1)
    x, y = eye.real[near], eye.imag[near]
    lids = [(lid @ (1, 1j) - corner) / span for lid in (upper, lower)]
    top, bottom = (np.polyval(np.polyfit(lid.real, lid.imag, 2), x) for lid in lids)
    drop = share * np.maximum(bottom - top, 0)
    pull = np.clip((y - top + SKIN) / (SKIN - LASHES + drop), 0, 1)
    source = corner + span * (x + 1j * (y - drop * pull))
    cover = np.clip((top + drop - y) * abs(span) + 0.3, 0, 1)[:, None]
    places = [source.imag, source.real]
    planes = image.transpose(2, 0, 1).astype(float)
    drawn = np.stack([map_coordinates(own, places, order=1, mode="nearest") for own in planes], 1)
    image[near] = np.rint(cover * drawn + (1 - cover) * image[near])


def blinking(faces: Faces, count: int, rng: np.random.Generator) -> Faces:
    """Copies of faces whose eyes are in plain view. Most close both, some half or only one."""
    eyes = faces.contour_points[:, 36:48]
    widths = np.linalg.norm(eyes[:, [3, 9]] - eyes[:, [0, 6]], axis=2).min(axis=1)
    clear = np.isfinite(eyes).all(axis=(1, 2)) & ~(faces.covered[:, 36:48] == 1).any(axis=1)
    usable = np.flatnonzero(clear & (widths > 9) & (np.abs(faces.projection.yaw) < 50))
    chances = widths[usable] ** 4  # the warp looks best on the larger photos
    made = faces.take(rng.choice(usable, count, replace=False, p=chances / chances.sum()))
    made = made._replace(images=[image.copy() for image in made.images])
    downwards = made.projection.axes[:, :, 1]  # a millimetre down the head, in the image
    for image, down, shape, points in zip(
        made.images, downwards, made.shapes, made.contour_points, strict=True
    ):
        share = min(rng.uniform(0.45, 1.5), 0.95)
        for upper, lower in LIDS if rng.random() < 0.85 else [LIDS[rng.integers(2)]]:
            lower_lid(image, points[upper], points[lower], share)
            moves = share * (points[lower] - points[upper])
            points[upper] += moves
            shape[upper, 1] += moves @ down / (down @ down)
    return made
