"""Where one person in a video is, and is going."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pifa.arrays import Floats
from pifa.imaging.picture import Picture
from pifa.sightings import Sighting
from pifa.tracking.looks import look_at, unlikeness
from pifa.tracking.smoother import Smoother

# In seconds.
_SPEED_MEMORY = 0.06
_LONG_MEMORY = 0.8  # of a course and a look: the last frames before an occlusion distort both
_COASTING = 0.2  # how long a face is taken to keep its speed

_SURVIVES_CUT = 0.2  # after a cut, only a head that looks this much the same is the same


class Place:
    """Where a sighting is, and what the head looks like there."""

    __slots__ = "centre", "look", "side", "sighting"

    def __init__(self, sighting: Sighting, picture: Picture) -> None:
        x0, y0, x1, y1 = sighting.face.box.tolist()
        self.sighting, self.side = sighting, max(x1 - x0, y1 - y0)
        self.centre = complex(*sighting.projection[:, 3].tolist())
        self.look: Floats = look_at(picture, (x0 + x1) / 2, (y0 + y1) / 2, 1.4 * self.side)


class Track:
    def __init__(self, identity: int, place: Place, time: float) -> None:
        self.id, self.place, self.time = identity, place, time
        self.velocity: complex = 0j
        """In pixels a second, with x and y as one complex number."""
        self.in_view, self.cut_off, self.frames = True, False, 1
        self.smoother: Smoother | None = None
        self._course, self._usual_look = 0j, place.look.copy()

    def shift(self, time: float) -> complex:
        """How far it should have moved since it was last seen."""
        return self.velocity * min(time - self.time, _COASTING)

    def expected(self, time: float) -> Floats:
        """The projection."""
        projection, shift = self.place.sighting.projection.copy(), self.shift(time)
        projection[:, 3] += shift.real, shift.imag
        return projection

    def mismatches(
        self, places: list[Place], centres: NDArray[np.complex128], time: float
    ) -> Iterator[tuple[float, int]]:
        """For the places within reach, with their index. The longer unseen, the further that is."""
        own, unseen = self.place, 0 if self.in_view else time - self.time
        # They may have kept their last speed or their course, or slowed down.
        ways = self.shift(time), self.velocity * unseen, self._course * unseen
        reach = own.side * (1.5 + 3 * min(unseen, 1))
        # Beyond 1.2 times the reach, no mismatch is under 1.
        near = np.abs(centres - own.centre) < 1.2 * reach + max(map(abs, ways))
        for i in near.nonzero()[0].tolist():
            apart = min(abs(own.centre + way - places[i].centre) for way in ways)
            yield self._mismatch(places[i], apart / reach), i

    def _mismatch(self, place: Place, far: float) -> float:
        """Under 1 if this could be the same person."""
        own = self.place
        growth = abs(math.log(place.side / own.side))
        unlike = min(unlikeness(look, place.look) for look in (own.look, self._usual_look))
        if self.cut_off and unlike > _SURVIVES_CUT:
            return math.inf
        if self.in_view:
            return far + 0.7 * growth + 0.8 * unlike
        # One who comes out from behind something looks odd at first, and goes after those in view.
        return 0.3 + 0.6 * (far + 0.7 * growth + 0.6 * unlike)

    def see(self, place: Place, time: float) -> None:
        self.frames += 1
        if elapsed := time - self.time:
            recent = 1 - math.exp(-elapsed / _SPEED_MEMORY)
            velocity = (place.centre - self.place.centre) / elapsed
            lasting = max(1 - math.exp(-elapsed / _LONG_MEMORY), 1 / (self.frames - 1))
            self.velocity += recent * (velocity - self.velocity)
            self._course += lasting * (velocity - self._course)
            self._usual_look += lasting * (place.look - self._usual_look)
        self.place, self.time, self.in_view, self.cut_off = place, time, True, False
