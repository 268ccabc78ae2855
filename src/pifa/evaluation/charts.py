"""A report's charts, as SVG."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pifa.evaluation.measuring import Measured
from pifa.evaluation.report import FOUND_BELOW

_BLUE, _RED = "#2563a8", "#c2452d"
_YAW_EDGES = np.array([-75, -45, -15, 15, 45, 75])


def cumulative_error(measured: Measured) -> bytes:
    axes = _axes("NME, % of the box", "Faces with less error, %")
    errors = np.nanmean(measured.errors, axis=1)
    axes.step(
        np.r_[0, np.sort(errors), 1e3],
        np.r_[np.linspace(0, 100, len(errors) + 1), 100],
        _BLUE,
        where="post",
    )
    axes.set(xlim=(0, FOUND_BELOW), ylim=(0, 101))
    return _svg(axes)


def error_by_yaw(measured: Measured) -> bytes:
    axes = _axes("Yaw in degrees, and the number of faces", "NME, % of the box")
    bins = np.digitize(measured.yaws, _YAW_EDGES)
    counts = np.bincount(bins, minlength=len(_YAW_EDGES) + 1)
    means = np.bincount(bins, np.nanmean(measured.errors, axis=1), len(counts)) / np.maximum(
        counts, 1
    )
    bars = axes.bar(
        [f"{30 * i - 90}\n({count})" for i, count in enumerate(counts)], means, color=_BLUE
    )
    axes.bar_label(
        bars, [f"{mean:.1f}" * bool(count) for mean, count in zip(means, counts, strict=True)]
    )
    return _svg(axes)


def error_by_landmark(measured: Measured) -> bytes:
    axes = _landmark_axes(measured, "NME, % of the box")
    errors = np.ma.masked_invalid(measured.errors).mean(axis=0).filled(0)
    axes.bar(range(len(errors)), errors, color=_BLUE)
    return _svg(axes)


def visibility(measured: Measured) -> bytes:
    axes, labels = _landmark_axes(measured, "Faces in which it is hidden, %"), measured.labels
    hidden = np.array([face.visibility < 0.5 for face in measured.faces])
    axes.bar(range(hidden.shape[1]), 100 * hidden.mean(axis=0), color=_BLUE, label="By the model")
    marked = (labels.visible < 0.5) | np.isnan(labels.points[..., 0])
    if marked.any():
        axes.plot(
            100 * marked.mean(axis=0),
            "o",
            color=_RED,
            markersize=4,
            label="Hidden or left out in the labels",
        )
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return _svg(axes)


def _axes(across: str, up: str, size: tuple[float, float] = (5.4, 3.6)) -> Axes:
    axes = Figure(size, layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    return axes


def _landmark_axes(measured: Measured, up: str) -> Axes:
    axes, names = _axes("", up, (11, 4.2)), measured.faces[0].scheme.names
    shown = range(0, len(names), len(names) // 80 + 1)
    axes.set_xticks(
        shown, [names[i][:24] for i in shown], rotation=90, fontsize=8, parse_math=False
    )
    axes.set_xlim(-1, len(names))
    return axes


def _svg(axes: Axes) -> bytes:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
