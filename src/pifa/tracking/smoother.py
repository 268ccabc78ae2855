"""Averages a face over time while it only shifts, and lets go as soon as it turns or changes."""

import math
from typing import NamedTuple

import numpy as np

from pifa.alignment import Alignment
from pifa.arrays import Floats
from pifa.compiled import kernel
from pifa.face import Face
from pifa.geometry.state import FaceState, nearest_rotations
from pifa.imaging.picture import Picture
from pifa.tracking.anchor import Anchor

# In seconds.
_MEMORY = 1.2  # the time constant of the average, while the face is still
_DRIFT_MEMORY = 0.12  # that of each point's drift: a few frames, over which noise cancels
_KEY_FRAME_LIFE = 1.0  # after this the anchor is renewed, as the light may have changed

# A point that strays from the average by more than these shares of the face's side has really
# moved: by drifting for a few frames, or in one jump, as in a blink.
_DRIFT_LIMIT, _JUMP_LIMIT = 0.01, 0.02
# The powers make each limit a soft switch: noise below it has almost no effect.
_DRIFT_POWER, _JUMP_POWER = 6, 8
_CHANGED = 0.1  # after more movement than this, the key frame no longer shows the same face


class Smoothed(NamedTuple):
    alignment: Alignment
    axes: Floats
    """The mean itself. The alignment's scale and rotation are the nearest true ones."""


class Smoother:
    """Smooths one face's state and all its details alike, so that the face's fields agree."""

    def __init__(
        self, face: Face, alignment: Alignment, picture: Picture, side: float, time: float
    ) -> None:
        # All the means lie in one vector, to be updated in one step. `_means` holds views of it.
        parts = _averaged_parts(alignment)
        self._vector = np.concatenate(list(parts.values()), axis=None)
        self._means, start = {}, 0
        for name, part in parts.items():
            self._means[name] = self._vector[start : start + part.size].reshape(part.shape)
            start += part.size
        self._points = face.points.copy()
        self._drift, self._time, self._frames = np.zeros_like(self._points), time, 1
        self._anchor = Anchor(picture, _centroid(self._points), side, time)

    def update(
        self, face: Face, alignment: Alignment, picture: Picture, side: float, time: float
    ) -> Smoothed:
        """Take in the next frame's face. The result is valid until the next call."""
        seen, means = face.points, self._means
        elapsed, self._time, self._frames = time - self._time, time, self._frames + 1

        # The averages first go along with the pixels. What then remains is noise or real movement.
        shift = self._anchor.follow(picture, _centroid(seen) - _centroid(self._points))
        _shift(means["translation"], shift)
        _shift(self._points, shift)
        drift_gain = 1 - math.exp(-elapsed / _DRIFT_MEMORY)
        drift, jump = _deviations(seen, self._points, self._drift, drift_gain)
        movement = (drift / (_DRIFT_LIMIT * side)) ** _DRIFT_POWER
        movement += (jump / (_JUMP_LIMIT * side)) ** _JUMP_POWER

        # Over the first frames, the gain is that of a plain mean.
        gain = max(1 - math.exp(-elapsed / _MEMORY - movement), 1 / self._frames)
        latest = np.concatenate(list(_averaged_parts(alignment).values()), axis=None)
        approach(self._vector, latest, gain)
        approach(self._points.ravel(), seen.ravel(), gain)
        if movement > _CHANGED or time - self._anchor.time > _KEY_FRAME_LIFE:
            self._anchor = Anchor(picture, _centroid(self._points), side, time)

        scale, rotation = nearest_rotations(means["axes"])
        state = FaceState(scale, rotation, means["translation"], means["coefficients"])
        details = {name: means[name] for name in alignment.details}
        return Smoothed(Alignment(state, alignment.scores, details), means["axes"])


def _averaged_parts(alignment: Alignment) -> dict[str, Floats]:
    """All but the score, under the names of the outputs."""
    state = alignment.state
    pose = {"axes": state.axes, "translation": state.translation}
    return {**pose, "coefficients": state.coefficients, **alignment.details}


@kernel
def _centroid(points: Floats) -> complex:
    total = 0j
    for i in range(len(points)):
        total += complex(points[i, 0], points[i, 1])
    return total / len(points)


@kernel
def _shift(points: Floats, shift: complex) -> None:
    for i in range(len(points)):
        points[i, 0] += shift.real
        points[i, 1] += shift.imag


@kernel
def approach(means: Floats, latest: Floats, gain: float) -> None:
    """One step of an exponential moving average of a vector, in place."""
    for i in range(len(means)):
        means[i] += gain * (latest[i] - means[i])


@kernel
def _deviations(seen: Floats, means: Floats, drift: Floats, gain: float) -> tuple[float, float]:
    """Add each point's deviation from its mean to `drift`, their running mean, in place.

    Returns the length of the longest drift, and of the longest deviation.
    """
    longest_drift = longest_deviation = 0.0
    for i in range(len(seen)):
        squared_drift = squared_deviation = 0.0
        for axis in range(2):
            deviation = seen[i, axis] - means[i, axis]
            drift[i, axis] += gain * (deviation - drift[i, axis])
            squared_drift += drift[i, axis] ** 2
            squared_deviation += deviation**2
        longest_drift = max(longest_drift, squared_drift)
        longest_deviation = max(longest_deviation, squared_deviation)
    return math.sqrt(longest_drift), math.sqrt(longest_deviation)
