"""Where one person in a video is, and is going. Here x and y are one complex number."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pifa.arrays import Integers
from pifa.compiled import kernel
from pifa.geometry.state import FaceState
from pifa.tracking.appearance import correlation_distance
from pifa.tracking.head_size import HeadSize
from pifa.tracking.observation import Observation
from pifa.tracking.smoother import Smoother, approach

MAX_COST = 1.0
"""A track and an observation whose match costs this much are of different people."""

# In seconds.
_VELOCITY_MEMORY = 0.06  # about two frames
_LONG_MEMORY = 0.8  # for course and appearance, which the last frames before an occlusion distort
_COASTING = 0.2  # how long an unseen face is taken to keep its velocity

_SAME_AFTER_CUT = 0.2  # after a cut, a head must look at least this alike to be the same one

# How far a face may be from where it is expected, in its own sides: a base, and more for each
# second that it has been unseen, up to a limit in seconds.
_REACH, _REACH_PER_SECOND, _REACH_GROWS_FOR = 1.5, 3, 1

# A match's cost is its distance over the reach, plus these times the log of the change in size
# and the difference in appearance.
_SIZE_WEIGHT, _APPEARANCE_WEIGHT = 0.7, 0.8
# A face that comes out from behind something looks odd at first, so its appearance counts less and
# its whole cost is scaled down. The offset lets those who stayed in view be matched first.
_RETURN_APPEARANCE_WEIGHT, _RETURN_SCALE, _RETURN_OFFSET = 0.6, 0.6, 0.3
_FURTHEST = 1.2  # reaches: beyond this, distance alone puts either cost over `MAX_COST`


class Track:
    """One person, from the frame in which they are first seen until they are forgotten."""

    def __init__(self, identity: int, first: Observation, time: float) -> None:
        assert first.score is not None
        self.id, self.latest, self.time = identity, first, time
        self.score = first.score
        """That of the latest search that found them."""
        self.in_view, self.cut_since_seen, self.frames = True, False, 1
        self.smoother: Smoother | None = None
        self.head_size = HeadSize()
        # In pixels a second: the velocity of the last frames, and its mean over a longer time.
        self._velocity, self._course = 0j, 0j
        self._usual_appearance = first.appearance.copy()

    def expected_state(self, time: float) -> FaceState:
        """Its latest state, moved to where it should be by now."""
        state, centre = self.latest.alignment.state, self.latest.centre + self._expected_shift(time)
        translation = np.array([[centre.real, centre.imag]])
        return FaceState(state.scale, state.rotation, translation, state.coefficients)

    def costs(
        self, observations: list[Observation], centres: NDArray[np.complex128], time: float
    ) -> Iterator[tuple[float, int]]:
        """The cost of matching each observation that is within reach, with its index."""
        latest, unseen = self.latest, 0 if self.in_view else time - self.time
        # While unseen, the person may have slowed down, or kept their velocity or their course.
        shifts = self._expected_shift(time), self._velocity * unseen, self._course * unseen
        reach = latest.side * (_REACH + _REACH_PER_SECOND * min(unseen, _REACH_GROWS_FOR))
        radius = _FURTHEST * reach + max(map(abs, shifts))
        for i in _within(centres, latest.centre, radius).tolist():
            observation = observations[i]
            # Until it is confirmed, a find passes for this person only where they were last seen.
            if not observation.is_doubtful or observation.is_at(latest):
                distance = min(abs(latest.centre + shift - observation.centre) for shift in shifts)
                yield self._cost(observation, distance / reach), i

    def see(self, observation: Observation, time: float) -> None:
        """Go on with the observation that it was matched with."""
        self.frames += 1
        self.score = self.score if observation.score is None else observation.score
        if elapsed := time - self.time:
            velocity = (observation.centre - self.latest.centre) / elapsed
            quick_gain = 1 - math.exp(-elapsed / _VELOCITY_MEMORY)
            slow_gain = max(1 - math.exp(-elapsed / _LONG_MEMORY), 1 / (self.frames - 1))
            self._velocity += quick_gain * (velocity - self._velocity)
            self._course += slow_gain * (velocity - self._course)
            approach(self._usual_appearance, observation.appearance, slow_gain)
        self.latest, self.time, self.in_view, self.cut_since_seen = observation, time, True, False

    def _expected_shift(self, time: float) -> complex:
        return self._velocity * min(time - self.time, _COASTING)

    def _cost(self, observation: Observation, distance: float) -> float:
        difference = min(
            correlation_distance(self.latest.appearance, observation.appearance),
            correlation_distance(self._usual_appearance, observation.appearance),
        )
        if self.cut_since_seen and difference > _SAME_AFTER_CUT:
            return math.inf
        cost = distance + _SIZE_WEIGHT * abs(math.log(observation.side / self.latest.side))
        if self.in_view:
            return cost + _APPEARANCE_WEIGHT * difference
        return _RETURN_OFFSET + _RETURN_SCALE * (cost + _RETURN_APPEARANCE_WEIGHT * difference)


@kernel
def _within(centres: NDArray[np.complex128], centre: complex, radius: float) -> Integers:
    """The indices of the centres that are nearer than the radius to one."""
    near, count = np.empty(len(centres), np.int64), 0
    for i in range(len(centres)):
        if (centres[i].real - centre.real) ** 2 + (centres[i].imag - centre.imag) ** 2 < radius**2:
            near[count] = i
            count += 1
    return near[:count]
