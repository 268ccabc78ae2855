"""The seven views, and what is learned for each (MVFA, section 2 and Table 1)."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers, require
from pifa.asm.haar import EMPTY, REGION
from pifa.geometry.shape_model import MAX_MODES

RANGES = np.array([(-90, -60), (-60, -30), (-45, 0), (-15, 15), (0, 45), (30, 60), (60, 90)])
"""The yaws that each view is trained on, in degrees."""
_BORDERS = np.array([-60, -37.5, -15, 15, 37.5, 60])
FRONTAL = 3
FACE = 135.0
"""Millimetres that count as a face's side."""


def view_of(yaw: float) -> int:
    return int(_BORDERS.searchsorted(yaw))


class Views(NamedTuple):
    """V views of T tracked points, with L levels of C stored sets of classifiers."""

    nearest: Integers
    """(7,): which of the V stands for each view. One that had too few faces borrows another's."""
    yaws: Floats
    """(V,): each one's mean."""
    means: Floats
    """(V,T,2) millimetres, centred."""
    bases: Floats
    """(V,K,T,2), scaled so that each coefficient has unit variance."""
    sets: Integers
    flipped: Flags
    """(V,): each one's classifiers, and whether those look at the mirrored image."""
    owners: Integers
    """(L,V,T): each point's classifier in that set, or -1."""
    stumps: Integers
    """(L,C,S,W,4) int16: the W stumps of each of S classifiers, as `add_votes` takes them."""
    bias: Floats
    """(L,C,S)"""
    faces: Integers
    sizes: Integers
    """(L,): the face's side and the crop's, in pixels."""
    scoring: Floats
    """(2,): the gain and the shift from a shape's mean log odds to the score's logit."""

    def check(self, tracked: int) -> None:
        require("means", self.means, np.float64, (None, tracked, 2))
        require("stumps", self.stumps, np.int16, (None, None, None, None, 4))
        views, (levels, sets, classifiers, _, _) = len(self.means), self.stumps.shape
        require("stumps", self.stumps[..., :2], np.int16, (None,) * 5, below=EMPTY + 1)
        require("nearest", self.nearest, np.int64, (len(RANGES),), below=views)
        require("yaws", self.yaws, np.float64, (views,))
        require("bases", self.bases, np.float64, (views, None, tracked, 2))
        if self.bases.shape[1] > MAX_MODES:
            raise ValueError(f"a view has more modes than the limit, {MAX_MODES}")
        require("sets", self.sets, np.int64, (views,), below=sets)
        require("flipped", self.flipped, np.bool_, (views,))
        require(
            "owners", self.owners, np.int64, (levels, views, tracked), below=classifiers, least=-1
        )
        require("bias", self.bias, np.float64, (levels, sets, classifiers))
        require("faces", self.faces, np.int64, (levels,), below=512, least=8)
        require("sizes", self.sizes, np.int64, (levels,), below=1024, least=REGION)
        require("scoring", self.scoring, np.float64, (2,))
