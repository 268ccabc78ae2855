"""The London Set's five views of each person, and the outline of a head against its backdrop."""

import re
from pathlib import Path

import numpy as np
from scipy import ndimage
from sets import photos

from pifa.arrays import Floats, Pixels

MEASURED, TUNED_ON = 1, 0
"""The parity of a person's number."""
_BACKDROP_BLUR, _BORDER, _EDGE_WIDTH = 0.5, 6, 5  # pixels
_UNLIKE_BACKDROP = 22  # grey levels in the channel that differs most


def views(data: Path, part: str, parity: int = MEASURED) -> list[Pixels]:
    """The photos whose folder's name holds `part`, by folder and then by person."""
    named = dict(photos(data / "london/images.zip", part))
    return [
        named[name] for name in sorted(named) if int(re.findall(r"/(\d+)", name)[0]) % 2 == parity
    ]


def from_silhouette(photo: Pixels, nose_is_left: bool) -> Floats:
    """Each pixel's distance from the outline of a profile, negative inside it."""
    smooth = ndimage.gaussian_filter(photo.astype(float), (_BACKDROP_BLUR, _BACKDROP_BLUR, 0))
    # The backdrop is plain, but its brightness changes from top to bottom.
    border = smooth[:, :_BORDER] if nose_is_left else smooth[:, -_BORDER:]
    difference = smooth - np.median(border, axis=1, keepdims=True)
    # Light skin may be as bright as the backdrop, but is redder.
    unlike = np.maximum(np.abs(difference).max(axis=2), 2 * np.ptp(difference, axis=2))
    # A blurred edge lies halfway between its two sides.
    halfway = ndimage.maximum_filter(unlike, _EDGE_WIDTH) / 2
    inside = unlike > _UNLIKE_BACKDROP
    inside = ndimage.binary_erosion(inside, iterations=2) | (inside & (unlike > halfway))
    inside = ndimage.binary_fill_holes(inside)
    outwards, inwards = (ndimage.distance_transform_edt(side) for side in (~inside, inside))
    return np.where(inside, 0.5 - inwards, outwards - 0.5)


def foremost(mesh: Floats, triangles: Floats, heights: Floats, nose_is_left: bool) -> Floats:
    """(H,2): where the outline of a profile's mesh crosses each height."""
    starts, ends = mesh[triangles.ravel(), :2], mesh[np.roll(triangles, 1, axis=1).ravel(), :2]
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = (heights[:, None] - starts[:, 1]) / (ends - starts)[:, 1]
    xs = np.where(
        (shares >= 0) & (shares <= 1), starts[:, 0] + shares * (ends - starts)[:, 0], np.nan
    )
    return np.column_stack([(np.nanmin if nose_is_left else np.nanmax)(xs, axis=1), heights])
