"""The seven views, and what is learned for each (MVFA, section 2 and Table 1)."""

import math
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers, require
from pifa.asm.haar import EMPTY, REGION, THRESHOLD
from pifa.geometry.shape_model import MAX_MODES, ShapeModel
from pifa.geometry.visibility import HIDDEN_BELOW

RANGES = np.array([(-90, -60), (-60, -30), (-45, 0), (-15, 15), (0, 45), (30, 60), (60, 90)])
"""The yaws that each view is trained on, in degrees."""
_BORDERS = np.array([-60, -37.5, -15, 15, 37.5, 60])  # the yaws at which the next view is chosen
FRONTAL = 3
FACE_SIDE = 135.0
"""The side of an average face's box, in millimetres."""
_OUTLINE_UNTIL = math.tan(math.radians(50))  # beyond this yaw, nose and mouth hide the far outline
# No useful level is outside these sides in pixels, and a damaged model's could take all the memory.
_MIN_FACE, _MAX_FACE, _MAX_CROP = 8, 511, 1023


def view_of(yaw: float) -> int:
    """Which of the seven views a yaw in degrees falls in."""
    return int(_BORDERS.searchsorted(yaw))


def seen_points(model: ShapeModel, on_outline: Flags, line_of_sight: Floats) -> Flags:
    """(...,T): the points that can be searched for, along (...,3) lines of sight.

    The far jaw's normals face away, but its points lie on the outline, which shows until the head
    has turned far.
    """
    sideways, forwards = line_of_sight[..., 0, None], line_of_sight[..., 2, None]
    outline_shows = np.abs(sideways) < _OUTLINE_UNTIL * forwards
    return (line_of_sight @ model.normals.T < -HIDDEN_BELOW) | (on_outline & outline_shows)


class Views(NamedTuple):
    """V views of T tracked points, with L levels of C stored sets of classifiers."""

    nearest: Integers
    """(7,): which of the V stands for each view. One that had too few faces borrows another's."""
    yaws: Floats
    """(V,): each view's mean yaw, in degrees."""
    means: Floats
    """(V,T,2) millimetres, centred."""
    bases: Floats
    """(V,K,T,2), scaled so that each coefficient has unit variance."""
    sets: Integers
    """(V,): which set of classifiers each view uses."""
    flipped: Flags
    """(V,): whether that set is its twin's, and so looks at the mirrored image."""
    owners: Integers
    """(L,V,T): each point's classifier in that set, or -1."""
    stumps: Integers
    """(L,C,S,W,4) int16: the W stumps of each of S classifiers, as `add_votes` takes them."""
    bias: Floats
    """(L,C,S)"""
    faces: Integers
    """(L,): the face's side on each level, in pixels."""
    sizes: Integers
    """(L,): the crop's side."""
    scoring: Floats
    """(2,): the gain and the shift from a shape's mean log odds to the score's logit."""

    @property
    def levels(self) -> int:
        """L"""
        return len(self.faces)

    def check(self, tracked: int) -> None:
        """Raise a ValueError unless the arrays suit each other. Kernels check no bounds."""
        require("means", self.means, np.float64, (None, tracked, 2))
        require("stumps", self.stumps, np.int16, (None, None, None, None, 4))
        views, (levels, sets, classifiers, _, _) = len(self.means), self.stumps.shape
        places = self.stumps[..., :THRESHOLD]
        require("stumps", places, np.int16, (None,) * 5, below=EMPTY + 1)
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
        require("faces", self.faces, np.int64, (levels,), below=_MAX_FACE + 1, least=_MIN_FACE)
        require("sizes", self.sizes, np.int64, (levels,), below=_MAX_CROP + 1, least=REGION)
        require("scoring", self.scoring, np.float64, (2,))
