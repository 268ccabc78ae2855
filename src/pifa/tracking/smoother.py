"""Averages a face over time while it only shifts, and lets go as soon as it turns or changes."""

import math
from typing import NamedTuple

import numpy as np

from pifa.alignment import Alignment
from pifa.arrays import Floats, Integers
from pifa.compiled import kernel
from pifa.face import Face
from pifa.geometry.state import FaceState, nearest_rotations
from pifa.imaging.picture import Picture
from pifa.tracking.anchor import Anchor

# In seconds.
_MEMORY = 1.2  # the time constant of the average, while the face is still
_DRIFT_MEMORY = 0.12  # that of each value's drift: a few frames, over which noise cancels
_KEY_FRAME_LIFE = 1.0  # after this the anchor is renewed, as the light may have changed

# A value that strays from its average by more than its limits has really changed: by drifting for
# a few frames, or in one jump, as in a blink.
_POINT_LIMITS, _IRIS_LIMITS = (0.01, 0.02), (0.004, 0.008)  # sides of the face
_BLENDSHAPE_LIMITS, _COVER_LIMITS = (0.08, 0.2), (0.12, 0.3)  # probabilities
# The powers make each limit a soft switch: noise below it has almost no effect.
_DRIFT_POWER, _JUMP_POWER = 6, 8
_CHANGED = 0.1  # after more movement than this, the key frame no longer shows the same face

# The parts whose places in the vector of means `_take_in` is told, and its names for those rows.
_PLACED = "points", "move", "irises", "blendshapes", "covered"
_POINTS, _MOVE, _IRISES, _BLENDSHAPES, _COVERED = range(len(_PLACED))


class Smoothed(NamedTuple):
    alignment: Alignment
    axes: Floats
    """The mean itself. The alignment's scale and rotation are the nearest true ones."""


class Smoother:
    """Smooths one face's state and all its details, so that the face's fields agree.

    A move or a change of expression lets go of everything. A glance lets go of the irises alone,
    and a hand that comes between only of the details that do not make the points.
    """

    def __init__(
        self, face: Face, alignment: Alignment, picture: Picture, side: float, time: float
    ) -> None:
        # All the means lie in one vector, to be updated in one step. `_means` holds views of it.
        parts = _averaged_parts(face, alignment)
        self._vector = np.concatenate(list(parts.values()), axis=None)
        self._means, places, start = {}, {}, 0
        for name, part in parts.items():
            self._means[name] = self._vector[start : start + part.size].reshape(part.shape)
            places[name], start = (start, start + part.size), start + part.size
        self._places = np.array([places.get(name, (0, 0)) for name in _PLACED])
        self._drifts, self._time, self._frames = np.zeros_like(self._vector), time, 1
        self._anchor = Anchor(picture, _centroid(face.points), side, time)

    def update(
        self, face: Face, alignment: Alignment, picture: Picture, side: float, time: float
    ) -> Smoothed:
        """Take in the next frame's face. The result is valid until the next call."""
        means, points = self._means, self._means["points"]
        elapsed, self._time, self._frames = time - self._time, time, self._frames + 1

        # The averages first go along with the pixels. What then remains is noise or real change.
        shift = self._anchor.follow(picture, _centroid(face.points) - _centroid(points))
        _shift(means["translation"], shift)
        _shift(points, shift)
        latest = np.concatenate(list(_averaged_parts(face, alignment).values()), axis=None)
        movement = _take_in(
            latest, self._vector, self._drifts, self._places, side, elapsed, self._frames
        )
        if movement > _CHANGED or time - self._anchor.time > _KEY_FRAME_LIFE:
            self._anchor = Anchor(picture, _centroid(points), side, time)

        scale, rotation = nearest_rotations(means["axes"])
        state = FaceState(scale, rotation, means["translation"], means["coefficients"])
        details = {name: means[name] for name in alignment.details}
        return Smoothed(Alignment(state, alignment.scores, details), means["axes"])


def _averaged_parts(face: Face, alignment: Alignment) -> dict[str, Floats]:
    """The points, and all outputs but the score. Those that make the points end with "move"."""
    state = alignment.state
    return {
        "points": face.points,
        "axes": state.axes,
        "translation": state.translation,
        "coefficients": state.coefficients,
        "move": alignment.details["move"],
        **alignment.details,
    }


@kernel
def _take_in(
    latest: Floats,
    means: Floats,
    drifts: Floats,
    places: Integers,
    side: float,
    elapsed: float,
    frames: int,
) -> float:
    """Update the means and the drifts in place. Returns how much the face has moved."""
    values, drift_gain = (latest, means, drifts), 1 - math.exp(-elapsed / _DRIFT_MEMORY)
    movement = _change(_strays_in_pixels(values, places[_POINTS], drift_gain), _POINT_LIMITS, side)
    glance = _change(_strays_in_pixels(values, places[_IRISES], drift_gain), _IRIS_LIMITS, side)
    cover = _change(_strays_in_odds(values, places[_COVERED], drift_gain), _COVER_LIMITS, 1.0)
    expression = _strays_in_odds(values, places[_BLENDSHAPES], drift_gain)
    movement += _change(expression, _BLENDSHAPE_LIMITS, 1.0)

    of_points = _gain(elapsed, movement, frames)
    of_irises = _gain(elapsed, movement + glance, frames)
    of_others = _gain(elapsed, movement + cover, frames)
    for i in range(len(means)):
        gain = of_points if i < places[_MOVE, 1] else of_others
        if places[_IRISES, 0] <= i < places[_IRISES, 1]:
            gain = of_irises
        means[i] += gain * (latest[i] - means[i])
    return movement


@kernel
def _gain(elapsed: float, change: float, frames: int) -> float:
    """Over the first frames, it is that of a plain mean."""
    return max(1 - math.exp(-elapsed / _MEMORY - change), 1 / frames)


@kernel
def _change(strays: tuple[float, float], limits: tuple[float, float], unit: float) -> float:
    """From a drift and a jump: near 0 within their limits, and 1 where one is reached."""
    (drift, jump), (drift_limit, jump_limit) = strays, limits
    return (drift / unit / drift_limit) ** _DRIFT_POWER + (jump / unit / jump_limit) ** _JUMP_POWER


@kernel
def _strays_in_pixels(
    values: tuple[Floats, Floats, Floats], place: Integers, gain: float
) -> tuple[float, float]:
    """The longest drift and the longest jump of the points at a place in the vectors.

    A jump is the way from a mean to the latest value. A drift is the running mean of the jumps.
    """
    latest, means, drifts = values
    longest_drift = longest_jump = 0.0
    for i in range(place[0], place[1], 2):
        x, y = latest[i] - means[i], latest[i + 1] - means[i + 1]
        drifts[i] += gain * (x - drifts[i])
        drifts[i + 1] += gain * (y - drifts[i + 1])
        longest_drift = max(longest_drift, drifts[i] ** 2 + drifts[i + 1] ** 2)
        longest_jump = max(longest_jump, x * x + y * y)
    return math.sqrt(longest_drift), math.sqrt(longest_jump)


@kernel
def _strays_in_odds(
    values: tuple[Floats, Floats, Floats], place: Integers, gain: float
) -> tuple[float, float]:
    """As `_strays_in_pixels`, of the probabilities that log odds stand for."""
    latest, means, drifts = values
    longest_drift = longest_jump = 0.0
    for i in range(place[0], place[1]):
        jump = 1 / (1 + math.exp(-latest[i])) - 1 / (1 + math.exp(-means[i]))
        drifts[i] += gain * (jump - drifts[i])
        longest_drift = max(longest_drift, abs(drifts[i]))
        longest_jump = max(longest_jump, abs(jump))
    return longest_drift, longest_jump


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
