"""The face as a regressor sees it: set upright and centred by the current estimate."""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.compiled import kernel
from pifa.geometry.pose import roll_of
from pifa.geometry.windows import windows_round
from pifa.imaging.sampling import sample


@kernel
def upright_crops(
    pixels: Pixels, bgr: bool, rotation: Floats, points: Floats, zoom: float, size: int
) -> tuple[Floats, Pixels]:
    """(n,4) windows, `zoom` times each face's longer side, and their (n,size,size,3) crops."""
    rolls = np.empty(len(rotation))
    for face in range(len(rotation)):
        rolls[face] = roll_of(rotation[face])
    windows = windows_round(points, rolls, zoom)
    return windows, sample(pixels, bgr, windows, size)
