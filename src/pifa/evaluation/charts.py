"""A report's charts, as SVG."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pifa.evaluation.measuring import Measurements
from pifa.evaluation.report import FOUND_BELOW, VISIBLE_FROM

_BLUE, _RED = "#2563a8", "#c2452d"
_YAW_BINS = np.arange(-90, 91, 30)  # their middles, in degrees
_MAX_TICKS, _MAX_NAME = 80, 24  # more names, or longer ones, could not be read


def cumulative_error(measured: Measurements) -> bytes:
    axes = _axes("NME, % of the box", "Faces with less error, %")
    errors = np.sort(np.nanmean(measured.errors, axis=1))
    shares = np.linspace(0, 100, len(errors) + 1)
    # The last step, far past the chart's edge, keeps the line going at 100%.
    axes.step(np.r_[0, errors, 1e3], np.r_[shares, 100], _BLUE, where="post")
    axes.set(xlim=(0, FOUND_BELOW), ylim=(0, 101))
    return _svg(axes)


def error_by_yaw(measured: Measurements) -> bytes:
    axes = _axes("Yaw in degrees, and the number of faces", "NME, % of the box")
    bins = np.digitize(measured.yaws, (_YAW_BINS[:-1] + _YAW_BINS[1:]) / 2)
    counts = np.bincount(bins, minlength=len(_YAW_BINS))
    totals = np.bincount(bins, np.nanmean(measured.errors, axis=1), len(_YAW_BINS))
    means = totals / np.maximum(counts, 1)
    names = [f"{yaw}\n({count})" for yaw, count in zip(_YAW_BINS, counts, strict=True)]
    values = [f"{mean:.1f}" if count else "" for mean, count in zip(means, counts, strict=True)]
    axes.bar_label(axes.bar(names, means, color=_BLUE), values)
    return _svg(axes)


def error_by_landmark(measured: Measurements) -> bytes:
    axes = _landmark_axes(measured, "NME, % of the box")
    errors = np.ma.masked_invalid(measured.errors).mean(axis=0).filled(0)
    axes.bar(range(len(errors)), errors, color=_BLUE)
    return _svg(axes)


def visibility(measured: Measurements) -> bytes:
    axes, labels = _landmark_axes(measured, "Faces in which it is hidden, %"), measured.labels
    hidden = np.array([face.visibility < VISIBLE_FROM for face in measured.faces])
    axes.bar(range(hidden.shape[1]), 100 * hidden.mean(axis=0), color=_BLUE, label="By the model")
    marked = (labels.visible < VISIBLE_FROM) | np.isnan(labels.points[..., 0])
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


def _axes(x_label: str, y_label: str, size: tuple[float, float] = (5.4, 3.6)) -> Axes:
    axes = Figure(size, layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    return axes


def _landmark_axes(measured: Measurements, y_label: str) -> Axes:
    axes, names = _axes("", y_label, (11, 4.2)), measured.faces[0].scheme.names
    shown = range(0, len(names), len(names) // _MAX_TICKS + 1)
    axes.set_xticks(
        shown, [names[i][:_MAX_NAME] for i in shown], rotation=90, fontsize=8, parse_math=False
    )
    axes.set_xlim(-1, len(names))
    return axes


def _svg(axes: Axes) -> bytes:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
