"""The one form that pixels take inside the package."""

from typing import NamedTuple

from pifa.arrays import Pixels

# Within these, a byte's offset fits the sampler's 32-bit integers, and a coordinate keeps a
# sixteenth of a pixel in its 32-bit floats.
MAX_PIXELS, MAX_SIDE = 250_000_000, 1_000_000
FILM_DIAGONAL = 43.267
"""Of 35 mm film, in millimetres. Lenses are compared by what they would be on it."""


class Picture(NamedTuple):
    """Contiguous (H,W,3) uint8 pixels. Blue may come first: a flag is cheaper than a copy."""

    pixels: Pixels
    bgr: bool
    lens: float | None = None
    """The focal length that its file states, in millimetres as on 35 mm film."""

    @classmethod
    def of(cls, pixels: Pixels, bgr: bool = False) -> "Picture":
        # Numba would compile each kernel twice for read-only and writable arrays, so use one kind.
        view = pixels.view()
        view.setflags(write=False)
        return cls(view, bgr)

    @property
    def area(self) -> int:
        """The number of pixels."""
        return self.pixels.size // 3

    @property
    def rgb(self) -> Pixels:
        return self.pixels[..., ::-1] if self.bgr else self.pixels
