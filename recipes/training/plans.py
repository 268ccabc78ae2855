"""The shipped networks, and how each is trained. The steps are those of an effort of 1."""

from pifa.training.networks import cascade
from pifa.training.networks.cascade import STEM
from pifa.training.networks.convnet import Conv, Taps
from pifa.training.networks.layer_batches import View
from pifa.training.networks.loop import Schedule

COARSE = cascade.COARSE._replace(
    convs=(STEM, Conv(64, stride=2), Conv(64), Conv(96, stride=2), Conv(160, padding=0)),
    harshness=0.7,
)
FINE = cascade.FINE._replace(
    view=View(size=80, zoom=1.2, shift=0.022, scale=0.04, roll=4.2),
    convs=(
        STEM, Conv(32), Conv(64, stride=2), Conv(64), Conv(128, stride=2), Conv(128), Conv(128),
        Conv(160, stride=2), Conv(384, padding=0), Conv(384, kernel=1, padding=0),
    ),
    taps=Taps(shallow=1, deep=3, branch=64),
)  # fmt: skip
CLOSE_UP_SIZE = 128
DETECTOR = (
    STEM, Conv(32), Conv(64, stride=2), Conv(64), Conv(64), Conv(64), Conv(64, kernel=1, padding=0),
)  # fmt: skip
VERIFIER_SIZE, VERIFIER_ZOOM = 64, 2.0
VERIFIER = (
    *DETECTOR[:4], Conv(128, stride=2), Conv(128), Conv(128, stride=2),
    Conv(160, kernel=2, padding=0),
)  # fmt: skip

SCHEDULES = {
    "first_teacher": Schedule(5_000, batch=256, rate=0.0003),
    "self_taught_teacher": Schedule(3_000, batch=256, rate=0.00015),
    "research_teacher": Schedule(10_500, batch=256, rate=0.0003),
    "coarse": Schedule(6_500, batch=192, rate=0.0012, weight_decay=0.04),
    "fine": Schedule(17_200, batch=160, rate=0.0014, weight_decay=0.04),
    "close_up": Schedule(6_000, batch=64, rate=0.002, weight_decay=0.03),
    "detector": Schedule(12_000, batch=48, rate=0.0015, weight_decay=0.04),
    "verifier": Schedule(8_500, batch=256, rate=0.002, weight_decay=0.06),
}
