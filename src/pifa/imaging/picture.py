"""The one form that pixels take inside the package."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pifa.arrays import Pixels

if TYPE_CHECKING:
    from PIL import Image

# Within these, a byte's offset fits the sampler's 32-bit integers, and a coordinate keeps a
# sixteenth of a pixel in its 32-bit floats.
MAX_PIXELS, MAX_SIDE = 250_000_000, 1_000_000
FILM_DIAGONAL = 43.267
"""Of 35 mm film, in millimetres. Lenses are compared by what they would be on it."""


class Picture(NamedTuple):
    """Contiguous (H,W,3 or 4) uint8 pixels, which were not copied if that could be helped.

    So blue may come first, and a fourth byte may pad each pixel, as it does in Pillow.
    """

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
        height, width, _ = self.pixels.shape
        return int(height * width)

    @property
    def is_padded(self) -> bool:
        return bool(self.pixels.shape[2] > 3)

    @property
    def rgb(self) -> Pixels:
        """(H,W,3). It is a copy if the pixels are padded."""
        pixels, (height, width, _) = self.pixels, self.pixels.shape
        if self.is_padded:
            from PIL import Image

            # NumPy would copy three bytes at a time, which takes several times as long.
            image = Image.frombuffer("RGBX", (width, height), pixels, "raw", "RGBX", 0, 1)
            pixels = np.frombuffer(image.tobytes("raw", "RGB"), np.uint8).reshape(height, width, 3)
        return pixels[..., ::-1] if self.bgr else pixels

    def to_pil(self) -> "Image.Image":
        """A copy in RGB."""
        from PIL import Image

        layout = ("BGR" if self.bgr else "RGB") + "X" * self.is_padded
        return Image.frombytes("RGB", self.pixels.shape[1::-1], self.pixels.data, "raw", layout)
