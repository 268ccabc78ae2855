"""How sharp a face is, after Crété-Roffet et al. 2007, "The blur effect".

Blurring a sharp picture takes away much of the difference between neighbouring pixels. Blurring a
blurred one takes away little. The share that is lost depends on neither brightness nor contrast.
"""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.face import Face
from pifa.imaging.sampling import sample
from pifa.readers.images import read_image

_SIZE = 96  # pixels across the face: about as many as a recogniser sees
_BLUR = 10  # the length of the box filter, in those pixels
_GREEN = 1  # the channel that holds most of the detail


def sharpness_of(rgb: Pixels, face: Face) -> float:
    """From 0 to 1, in the face's box. A small face counts as blurred, as its crop is."""
    x0, y0, x1, y1 = face.box.tolist()
    window = np.array([[(x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0), 0.0]])
    picture = read_image(rgb)
    grey = sample(picture.pixels, picture.bgr, window, _SIZE)[0, ..., _GREEN].astype(np.float32)
    # A movement blurs in one direction only, so the worse of the two counts.
    return min(_share_lost(grey), _share_lost(grey.T))


def _share_lost(grey: Floats) -> float:
    """Of the energy in the gradient from row to row."""
    # Noise would pass for detail. Averaging sideways, and squaring, let the true edges count most.
    grey = (grey[:, :-2] + grey[:, 1:-1] + grey[:, 2:]) / 3
    gradient = (grey[2:] - grey[:-2]) / 2
    # The gradient of a box-filtered picture is the difference between the two ends of the box.
    blurred_gradient = (grey[_BLUR:] - grey[:-_BLUR]) / _BLUR
    border = (len(gradient) - len(blurred_gradient)) // 2  # the rows that only one of them has
    energy = float(np.square(gradient[border:-border]).mean())
    return max(1 - float(np.square(blurred_gradient).mean()) / energy, 0.0) if energy else 0.0
