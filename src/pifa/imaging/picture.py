"""The one form that pixels take inside the package."""

from typing import NamedTuple

from pifa.arrays import Pixels

MAX_PIXELS, MAX_SIDE = 250_000_000, 1_000_000


class Picture(NamedTuple):
    """Contiguous (H,W,3) uint8 pixels. Blue may come first: a flag is cheaper than a copy."""

    pixels: Pixels
    bgr: bool

    @classmethod
    def of(cls, pixels: Pixels, bgr: bool = False) -> "Picture":
        # Kernels are compiled once for read-only arrays and would be again for writable ones.
        view = pixels.view()
        view.setflags(write=False)
        return cls(view, bgr)

    @property
    def rgb(self) -> Pixels:
        return self.pixels[..., ::-1] if self.bgr else self.pixels
