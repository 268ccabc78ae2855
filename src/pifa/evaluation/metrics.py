"""Error measures."""

import numpy as np

from pifa.arrays import Floats

YAW_BANDS = ("0-30", "30-60", "60-90")


def normalized_error(points: Floats, truth: Floats) -> float:
    """NME: the mean distance of (N,2) points, in percent of sqrt(w h) of the truth's box."""
    size = np.sqrt(np.ptp(truth, axis=0).prod())
    return float(100 * np.linalg.norm(points - truth, axis=1).mean() / size)


def by_yaw_band(values: Floats, yaws: Floats) -> dict[str, float]:
    """The mean in each band of |yaw| that has a face. The last band has no upper end."""
    bands = np.digitize(np.abs(yaws), (30, 60), right=True)
    return {YAW_BANDS[band]: float(values[bands == band].mean()) for band in np.unique(bands)}
