"""Draw docs/points.png: the numbered points and the axes, on the mean head."""

import sys

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import pifa
from pifa.arrays import Floats
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import built_in_indices

BLUE, GREY, RED = "#2563a8", "#b8c0cc", "#c2452d"
TURN = 30.0  # degrees
# Where a point's number stands, in typographic points from it. All others stand above.
ABOVE = 0, 4
NUMBER_OFFSETS = {
    (-9, -3): "right_jaw_[1-6] right_mouth_corner",
    (9, -3): "left_jaw_[1-6] nose_bridge_* nose_tip left_mouth_corner",
    (0, -10): "*_jaw_[78] chin *_nostril_* nose_base *_eye_lower_* *lower_lip*",
}


def draw_head(axes: Axes, model: pifa.Model, rotation: Floats, dot_size: float) -> Floats:
    """Draw the mean head's points and edges, and return the (68,2) points."""
    points = (model.shape_model.mean[: len(model.scheme)] @ rotation.T)[:, :2]
    axes.plot(*points[np.array(model.scheme.edges)].T, color=GREY, linewidth=1)
    axes.plot(*points.T, "o", color=BLUE, markersize=dot_size)
    axes.set(aspect="equal", xlim=(-105, 105), ylim=(100, -80))
    axes.axis("off")
    return points


def draw_numbered_face(axes: Axes, model: pifa.Model) -> None:
    offsets = {i: at for at, names in NUMBER_OFFSETS.items() for i in built_in_indices(names)}
    for i, point in enumerate(draw_head(axes, model, np.eye(3), dot_size=4)):
        offset = offsets.get(i, ABOVE)
        axes.annotate(str(i), point, offset, textcoords="offset points", ha="center", fontsize=8)
    axes.set(xlim=(-92, 92), ylim=(92, -76))
    axes.text(-88, 88, "the subject's right")
    axes.text(88, 88, "the subject's left", ha="right")
    origin, arrow = (-86, -68), {"arrowstyle": "<-", "color": RED, "shrinkB": 0}
    for name, tip in ("x", (-64, -68)), ("y", (-86, -46)):
        axes.annotate(name, origin, tip, arrowprops=arrow, color=RED, ha="center", va="center")
    axes.text(-88, -72, "z: away from the camera", color=RED)


def main(path: str) -> None:
    model, figure = pifa.Model.load("open"), Figure((11, 7.6), layout="constrained")
    angles = "yaw", "pitch", "roll"
    panels = figure.subplot_mosaic([["face", "face", "face", name] for name in angles])
    draw_numbered_face(panels["face"], model)
    for name, degrees in zip(angles, TURN * np.eye(3), strict=True):
        draw_head(panels[name], model, rotation_from_angles(*degrees), dot_size=2)
        panels[name].set_title(f"{name} +{TURN:g}°")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
