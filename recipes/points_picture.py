"""Draw docs/points.png: the numbered points and the axes, on the mean head."""

import sys

import numpy as np
from matplotlib.figure import Figure

import pifa
from pifa.geometry.pose import rotation_from_angles

BLUE, GREY, RED = "#2563a8", "#b8c0cc", "#c2452d"
model = pifa.Model.load("open")
HEAD, EDGES = model.shape_model.mean[:68], np.array(model.scheme.edges)


def show(axes, title: str, angles: tuple[float, float, float], size: float) -> np.ndarray:
    points = HEAD @ rotation_from_angles(*angles).T
    axes.plot(*points[EDGES].T[:2], color=GREY, linewidth=1)
    axes.plot(*points.T[:2], "o", color=BLUE, markersize=size)
    axes.set(title=title, aspect="equal", xlim=(-105, 105), ylim=(100, -80))
    axes.axis("off")
    return points


figure = Figure((11, 7.6), layout="constrained")
panels = figure.subplot_mosaic("AAAb;AAAc;AAAd")
face = panels["A"]
for i, (x, y, _) in enumerate(show(face, "", (0.0, 0.0, 0.0), 4)):
    below = i in (40, 41, 46, 47, *range(55, 60), *range(65, 68)) or 5 < i < 11 or 30 < i < 36
    beside = -1 if i in (*range(6), 48) else int(i in (*range(11, 17), *range(27, 31), 54))
    offset = (9 * beside, -3) if beside else (0, -10 if below else 4)
    face.annotate(str(i), (x, y), offset, textcoords="offset points", ha="center", fontsize=8)
face.set(xlim=(-92, 92), ylim=(92, -76))
face.text(-88, 88, "the subject's right")
face.text(88, 88, "the subject's left", ha="right")
for name, tip in ("x", (-64, -68)), ("y", (-86, -46)):
    arrow = {"arrowstyle": "<-", "color": RED, "shrinkB": 0}
    face.annotate(name, (-86, -68), tip, arrowprops=arrow, color=RED, ha="center", va="center")
face.text(-88, -72, "z: away from the camera", color=RED)
for panel, name, angles in zip("bcd", ("yaw", "pitch", "roll"), 30 * np.eye(3), strict=True):
    show(panels[panel], f"{name} +30°", tuple(angles), 2)
figure.savefig(sys.argv[1], dpi=100)
