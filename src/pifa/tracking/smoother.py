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


class _Limits(NamedTuple):
    """A value that strays further from its average has really changed."""

    drift: float
    """By drifting for a few frames."""
    jump: float
    """In one frame, as in a blink."""
    of_log_odds: bool = False
    """The limits are then probabilities. Otherwise they are sides of the face."""


_LIMITS = {
    "points": _Limits(drift=0.01, jump=0.02),
    "irises": _Limits(drift=0.004, jump=0.008),
    "blendshapes": _Limits(drift=0.08, jump=0.2, of_log_odds=True),
    "covered": _Limits(drift=0.12, jump=0.3, of_log_odds=True),
}
# The powers make each limit a soft switch: noise below it has almost no effect.
_DRIFT_POWER, _JUMP_POWER = 6, 8
_CHANGED = 0.1  # after more movement than this, the key frame no longer shows the same face


class Smoothed(NamedTuple):
    alignment: Alignment
    axes: Floats
    """The mean itself. The alignment's scale and rotation are the nearest true ones."""


class Smoother:
    """Smooths one face's state and all its details, so that the face's fields agree.

    A move or a change of expression lets go of everything. A glance lets go of the irises alone,
    and a change in what is covered only of the details that do not make the points.
    """

    def __init__(
        self, face: Face, alignment: Alignment, picture: Picture, side: float, time: float
    ) -> None:
        # All the means lie in one vector, to be updated in few steps. `_means` holds views of it.
        parts = _averaged_parts(face, alignment)
        self._vector = np.concatenate(list(parts.values()), axis=None)
        self._means, self._places, start = {}, {}, 0
        for name, part in parts.items():
            self._places[name] = slice(start, start + part.size)
            self._means[name] = self._vector[self._places[name]].reshape(part.shape)
            start += part.size
        self._drifts = {name: np.zeros(parts[name].shape) for name in _LIMITS if name in parts}
        self._time, self._frames = time, 1
        self._anchor = Anchor(picture, _centroid(face.points), side, time)

    def update(
        self, face: Face, alignment: Alignment, picture: Picture, side: float, time: float
    ) -> Smoothed:
        """Take in the next frame's face. The result is valid until the next call."""
        parts, means = _averaged_parts(face, alignment), self._means
        points = means["points"][0]
        elapsed, self._time, self._frames = time - self._time, time, self._frames + 1

        # The averages first go along with the pixels. What then remains is noise or real change.
        shift = self._anchor.follow(picture, _centroid(face.points) - _centroid(points))
        _shift(means["translation"], shift)
        _shift(points, shift)
        drift_gain, change = 1 - math.exp(-elapsed / _DRIFT_MEMORY), dict.fromkeys(_LIMITS, 0.0)
        for name, drift in self._drifts.items():
            limits = _LIMITS[name]
            unit = 1.0 if limits.of_log_odds else side
            change[name] = _change(parts[name], means[name], drift, drift_gain, unit, *limits)
        movement = change["points"] + change["blendshapes"]

        def gain(change: float) -> float:
            """Over the first frames, it is that of a plain mean."""
            return max(1 - math.exp(-elapsed / _MEMORY - change), 1 / self._frames)

        gains = np.full(len(self._vector), gain(movement + change["covered"]))
        gains[: self._places["move"].stop] = gain(movement)
        if "irises" in parts:
            gains[self._places["irises"]] = gain(movement + change["irises"])
        _approach_each(self._vector, np.concatenate(list(parts.values()), axis=None), gains)
        if movement > _CHANGED or time - self._anchor.time > _KEY_FRAME_LIFE:
            self._anchor = Anchor(picture, _centroid(points), side, time)

        scale, rotation = nearest_rotations(means["axes"])
        state = FaceState(scale, rotation, means["translation"], means["coefficients"])
        details = {name: means[name] for name in alignment.details}
        return Smoothed(Alignment(state, alignment.scores, details), means["axes"])


def _averaged_parts(face: Face, alignment: Alignment) -> dict[str, Floats]:
    """The points and all outputs but the score, as batches of one. The geometry ends at "move"."""
    state, details = alignment.state, alignment.details
    return {
        "points": face.points[None],
        "axes": state.axes,
        "translation": state.translation,
        "coefficients": state.coefficients,
        "move": details["move"],
        **details,
    }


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
def _approach_each(means: Floats, latest: Floats, gains: Floats) -> None:
    for i in range(len(means)):
        means[i] += gains[i] * (latest[i] - means[i])


@kernel
def _change(
    seen: Floats,
    means: Floats,
    drift: Floats,
    gain: float,
    unit: float,
    drift_limit: float,
    jump_limit: float,
    of_log_odds: bool,
) -> float:
    """How far the point or the value that strays most is past its `_Limits`: 1 is on one of them.

    Each one's deviation from its mean is added to `drift`, their running mean, in place.
    """
    seen, means, drift = seen.reshape(-1), means.reshape(-1), drift.reshape(-1)
    longest_drift = longest_jump = 0.0
    width = 1 if of_log_odds else 2
    for first in range(0, len(seen), width):
        squared_drift = squared_jump = 0.0
        for i in range(first, first + width):
            jump = seen[i] - means[i]
            if of_log_odds:
                jump = 1 / (1 + math.exp(-seen[i])) - 1 / (1 + math.exp(-means[i]))
            drift[i] += gain * (jump - drift[i])
            squared_drift, squared_jump = squared_drift + drift[i] ** 2, squared_jump + jump**2
        longest_drift = max(longest_drift, squared_drift)
        longest_jump = max(longest_jump, squared_jump)
    drifted, jumped = math.sqrt(longest_drift) / unit, math.sqrt(longest_jump) / unit
    return float((drifted / drift_limit) ** _DRIFT_POWER + (jumped / jump_limit) ** _JUMP_POWER)
