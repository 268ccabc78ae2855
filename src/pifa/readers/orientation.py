"""EXIF orientations: from a file's pixels as stored to the image as displayed."""

from typing import NamedTuple

import numpy as np
from PIL.Image import Transpose

from pifa.arrays import Floats

TO_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
_FLIPS_X = (
    Transpose.FLIP_LEFT_RIGHT,
    Transpose.ROTATE_180,
    Transpose.TRANSVERSE,
    Transpose.ROTATE_90,
)
_FLIPS_Y = (
    Transpose.FLIP_TOP_BOTTOM,
    Transpose.ROTATE_180,
    Transpose.TRANSVERSE,
    Transpose.ROTATE_270,
)
_SWAPS = Transpose.TRANSPOSE, Transpose.ROTATE_270, Transpose.TRANSVERSE, Transpose.ROTATE_90


class Layout(NamedTuple):
    size: tuple[int, int]
    """The stored width and height."""
    turn: Transpose | None

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.turn in _SWAPS else self.size

    def upright(self, points: Floats) -> Floats:
        """(N,2) points on the stored pixels, in the displayed image."""
        return self._swapped(self._flipped(points))

    def stored(self, points: Floats) -> Floats:
        """The way back."""
        return self._flipped(self._swapped(points))

    def stored_rows(self, rows: slice) -> tuple[int, int, int, int]:
        """The box of stored pixels, as Pillow crops one, that these displayed rows show."""
        (width, height), first, end = self.size, rows.start, rows.stop
        if self.turn in (_FLIPS_X if self.turn in _SWAPS else _FLIPS_Y):
            first, end = self.upright_size[1] - end, self.upright_size[1] - first
        return (first, 0, end, height) if self.turn in _SWAPS else (0, first, width, end)

    def box_upright(self, box: Floats) -> Floats:
        if self.turn is None:
            return box
        return np.sort(self.upright(box.reshape(2, 2)), axis=0).ravel()

    def _flipped(self, points: Floats) -> Floats:
        flips = self.turn in _FLIPS_X, self.turn in _FLIPS_Y
        return np.where(flips, np.subtract(self.size, 1) - points, points)

    def _swapped(self, points: Floats) -> Floats:
        return points[:, ::-1] if self.turn in _SWAPS else points
