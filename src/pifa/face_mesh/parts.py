"""Which of MediaPipe's vertices make each part of the face. Left and right are the subject's."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Integers

SKIN_VERTICES, VERTICES = 468, 478
"""After the skin's come five for the right iris and five for the left: a centre, and its rim."""
IRIS_CENTRES = [468, 473]


class Strip(NamedTuple):
    """The area between two rows of vertices, which run from the image's left to its right."""

    upper: tuple[int, ...]
    lower: tuple[int, ...]

    @property
    def pairs(self) -> Integers:
        """(P,2): each upper vertex and the one below it, without corners that the rows share."""
        return np.array([pair for pair in zip(*self, strict=True) if pair[0] != pair[1]])

    @property
    def triangles(self) -> Integers:
        """(F,3) that fill it, wound as the mesh's are."""
        upper, lower = np.array(self)
        first = np.column_stack([upper[:-1], lower[:-1], lower[1:]])
        second = np.column_stack([upper[:-1], lower[1:], upper[1:]])
        return np.concatenate([first[upper[:-1] != lower[:-1]], second[upper[1:] != lower[1:]]])


RIGHT_EYE = Strip(
    upper=(33, 246, 161, 160, 159, 158, 157, 173, 133),
    lower=(33, 7, 163, 144, 145, 153, 154, 155, 133),
)
LEFT_EYE = Strip(
    upper=(362, 398, 384, 385, 386, 387, 388, 466, 263),
    lower=(362, 382, 381, 380, 374, 373, 390, 249, 263),
)
MOUTH = Strip(
    upper=(78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308),
    lower=(78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308),
)
OPENINGS = RIGHT_EYE, LEFT_EYE, MOUTH
"""The holes in the mesh."""

RIGHT_BROW = 70, 63, 105, 66, 107, 46, 53, 52, 65, 55
LEFT_BROW = 336, 296, 334, 293, 300, 285, 295, 282, 283, 276
# Four rings, from the outer edge to the mouth.
LIPS = (
    61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146,
    76, 184, 74, 73, 72, 11, 302, 303, 304, 408, 306, 307, 320, 404, 315, 16, 85, 180, 90, 77,
    62, 183, 42, 41, 38, 12, 268, 271, 272, 407, 292, 325, 319, 403, 316, 15, 86, 179, 89, 96,
    *MOUTH.upper, *MOUTH.lower[-2:0:-1],
)  # fmt: skip
