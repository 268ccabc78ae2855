"""The face as a regressor sees it: set upright and centred by the current estimate."""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.compiled import kernel, small_kernel
from pifa.geometry.pose import roll_of
from pifa.geometry.windows import windows_round
from pifa.imaging.sampling import sample


@small_kernel
def upright_windows(rotation: Floats, points: Floats, zoom: float) -> Floats:
    """(n,4) windows at each face's roll, `zoom` times its longer side."""
    rolls = np.empty(len(rotation))
    for face in range(len(rotation)):
        rolls[face] = roll_of(rotation[face])
    return windows_round(points, rolls, zoom)


@kernel
def upright_crops(
    pixels: Pixels, bgr: bool, rotation: Floats, points: Floats, zoom: float, size: int
) -> tuple[Floats, Pixels]:
    """Those windows, and their (n,size,size,3) crops."""
    windows = upright_windows(rotation, points, zoom)
    return windows, sample(pixels, bgr, windows, size)
