"""The shipped networks that differ from those of `pifa train`."""

from pifa.training.networks.cascade import COARSE, FINE, STEM
from pifa.training.networks.convnet import Conv

SMALL_DETECTOR = STEM, Conv(48, stride=2), Conv(48), Conv(48), Conv(48)
LARGE_DETECTOR = (
    STEM, Conv(32), Conv(64, stride=2), Conv(64), Conv(64), Conv(64), Conv(64, kernel=1, padding=0),
)  # fmt: skip

LARGE_COARSE = COARSE._replace(
    convs=(STEM, Conv(64, stride=2), Conv(64), Conv(96, stride=2), Conv(160, padding=0))
)
# A fine layer that starts from the coarse one's estimates has their errors, so less is added.
SMALL_FINE = FINE._replace(shift=0.015, scale=0.03, roll=3)
OPEN_FINE = FINE._replace(shift=0.02, scale=0.035, roll=3)
LARGE_FINE = SMALL_FINE._replace(
    convs=(
        STEM, Conv(32), Conv(64, stride=2), Conv(64), Conv(128, stride=2), Conv(128), Conv(128),
        Conv(160, stride=2), Conv(384, padding=0), Conv(384, kernel=1, padding=0),
    ),
    size=80,
    zoom=1.2,
)  # fmt: skip
