"""How far a face's pixels have moved since a key frame (Lucas and Kanade, 1981).

That shift is ten times as precise as the landmarks are. With it taken out, the landmarks can be
averaged over a long time without lagging behind. Here x and y are one complex number.
"""

import numpy as np

from pifa.arrays import Pixels
from pifa.compiled import kernel
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample

_SIZE = 48  # the side of the crops that are compared, in pixels
_ITERATIONS = 2  # the guess is right to about a pixel, so two steps converge


class Anchor:
    """A face's crop in a key frame, and where that content has been found since."""

    def __init__(self, picture: Picture, centre: complex, side: float, time: float) -> None:
        self.centre, self.time, self._side = centre, time, side
        self._key = self._crop(picture, centre)

    def follow(self, picture: Picture, guess: complex) -> complex:
        """The shift since the last call, from a guess at it."""
        shift = guess
        for _ in range(_ITERATIONS):
            crop = self._crop(picture, self.centre + shift)
            shift += _lucas_kanade(self._key, crop) * self._side / _SIZE
        self.centre += shift
        return shift

    def _crop(self, picture: Picture, centre: complex) -> Pixels:
        window = np.array([[centre.real, centre.imag, self._side, 0.0]])
        crop: Pixels = sample(picture.pixels, picture.bgr, window, _SIZE)[0]
        return crop


@kernel
def _lucas_kanade(key: Pixels, crop: Pixels) -> complex:
    """The least-squares shift of `key`'s content in `crop`, in its pixels, at any brightness."""
    old, new, row = key.reshape(-1), crop.reshape(-1), 3 * len(key)
    # Sums of the key's gradient (x, y), of the change over time t, and of their products.
    x = y = t = xx = xy = yy = xt = yt = count = 0
    for line in range(1, len(key) - 1):
        for at in range(line * row + 3, (line + 1) * row - 3):
            across = np.int64(old[np.uint64(at + 3)]) - old[np.uint64(at - 3)]
            down = np.int64(old[np.uint64(at + row)]) - old[np.uint64(at - row)]
            change = np.int64(old[np.uint64(at)]) - new[np.uint64(at)]
            x, y, t, count = x + across, y + down, t + change, count + 1
            xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
            xt, yt = xt + across * change, yt + down * change
    # Taking out the means allows for a change of brightness. Adding `count` to the diagonal keeps
    # a flat crop where it is. The gradients span two pixels, which the last factor undoes.
    a, b, c = xx - x * x / count + count, xy - x * y / count, yy - y * y / count + count
    u, v = xt - x * t / count, yt - y * t / count
    return 2 * complex(c * u - b * v, a * v - b * u) / (a * c - b * b)
