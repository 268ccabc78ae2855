"""The face as a regressor sees it: set upright and centred by the current estimate."""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.compiled import inlined
from pifa.geometry.pose import roll_of
from pifa.geometry.windows import windows_round
from pifa.imaging.sampling import sample


@inlined
def upright_crops(
    pixels: Pixels, bgr: bool, projections: Floats, points: Floats, zoom: float, size: int
) -> tuple[Floats, Pixels]:
    """(n,4) windows, `zoom` times each face's longer side, and their (n,size,size,3) crops."""
    rolls = np.empty(len(projections))
    for face in range(len(projections)):
        rolls[face] = roll_of(projections[face])
    windows = windows_round(points, rolls, zoom)
    return windows, sample(pixels, bgr, windows, size)


def check_crop(size: int, zoom: float) -> None:
    if not (8 <= size <= 512 and 0.1 <= zoom <= 10):
        raise ValueError(f"a layer's size, {size}, or zoom, {zoom}, is out of range")
