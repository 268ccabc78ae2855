"""Error measures. A true point that is NaN does not count."""

import numpy as np

from pifa.arrays import Flags, Floats
from pifa.geometry.shape_model import fit_similarity

YAW_BANDS = ("0-30", "30-60", "60-90")
_BAND_ENDS = 30, 60


def box_sizes(boxes: Floats) -> Floats:
    """sqrt(w h) of each of (...,4) boxes."""
    return np.asarray(np.sqrt((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)))


def point_errors(points: Floats, truth: Floats, boxes: Floats) -> Floats:
    """(...,N) distances, in percent of each box's size. NME is their mean (PIFA, Eq. 12)."""
    return np.asarray(100 * np.linalg.norm(points - truth, axis=-1) / box_sizes(boxes)[..., None])


def aligned(shapes: Floats, truths: Floats) -> Floats:
    """Each of (n,N,3) shapes, turned, scaled and shifted onto its truth."""
    moved = []
    for shape, truth in zip(shapes, truths, strict=True):
        (scale,), (rotation,), (shift,) = fit_similarity(shape[None], truth)
        moved.append(scale * shape @ rotation.T + shift)
    return np.array(moved)


def f1(found: Flags, truth: Flags) -> float:
    """The harmonic mean of precision and recall."""
    return float(2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1))


def by_yaw_band(values: Floats, yaws: Floats) -> dict[str, float]:
    """The mean in each band of |yaw| that has a face. The last band has no upper end."""
    bands = np.digitize(np.abs(yaws), _BAND_ENDS, right=True)
    return {YAW_BANDS[band]: float(values[bands == band].mean()) for band in np.unique(bands)}
