"""The public tracker."""

import math
from numbers import Real

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Floats
from pifa.errors import OptionError
from pifa.face import Face
from pifa.imaging.picture import Picture
from pifa.readers.images import ImageSource, read_image
from pifa.sightings import Sighting, distinct, followed, measured
from pifa.tracking.looks import look_of_frame, unlikeness
from pifa.tracking.smoother import Smoother
from pifa.tracking.track import Place, Track

# In seconds.
_USUAL_STEP = 1 / 30
_SEARCH_EVERY = 0.48
_REMEMBERED = 2.0

_LOST_BELOW = 0.5  # a score
_CUT = 0.3  # the unlikeness of two frames


class Tracker:
    """Follows the faces of one video or camera. Each keeps its `id`, which counts from 0.

    Args:
        aligner: finds and aligns them. Several trackers may share one.
        smooth: whether to steady what does not move.
    """

    def __init__(self, aligner: Aligner | None = None, smooth: bool = True) -> None:
        if not isinstance(aligner, Aligner | None):
            raise OptionError(f"aligner must be a pifa.Aligner, not {type(aligner).__name__}")
        self.aligner, self.smooth = aligner or Aligner(), smooth
        self.reset()

    def reset(self) -> None:
        """Forget everyone, as before another video."""
        self._tracks: list[Track] = []
        self._next_id, self._time, self._searched = 0, -_USUAL_STEP, -math.inf
        self._size: tuple[int, ...] = ()
        self._look: Floats = np.empty(0)

    def update(self, frame: ImageSource, time: float | None = None) -> list[Face]:
        """The faces in the next frame, by `id`. Without `time`, in seconds, 30 frames take one."""
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise OptionError(f"time must be a number of seconds, not {time!r}")
        picture = read_image(frame, self.aligner.color == "bgr")
        time = self._time + _USUAL_STEP if time is None else float(time)
        cut = self._begin(picture, time)
        places = [Place(sighting, picture) for sighting in self._sight(picture, time, cut)]
        self._assign(places, time)
        return [self._face(track, picture) for track in self._tracks if track.in_view]

    def _begin(self, picture: Picture, time: float) -> bool:
        """Forget who cannot be in this frame, and tell whether it follows a cut."""
        look, size = look_of_frame(picture), picture.pixels.shape
        restarts = size != self._size or time < self._time
        cut = restarts or unlikeness(look, self._look) > _CUT
        self._tracks = [
            track
            for track in self._tracks
            if not restarts and (track.in_view or time - track.time < _REMEMBERED)
        ]
        for track in self._tracks:
            track.cut_off |= cut
        self._look, self._size, self._time = look, size, time
        return cut

    def _sight(self, picture: Picture, time: float, cut: bool) -> list[Sighting]:
        """The faces that can be followed, and any that a search adds."""
        tracks, found = [track for track in self._tracks if track.in_view], []
        if tracks:
            projections = np.array([track.expected(time) for track in tracks])
            coefficients = np.array([track.place.sighting.coefficients for track in tracks])
            found = followed(self.aligner.model, picture, projections, coefficients)
            found = _best_of(found)
        missing = len(found) < max(len(self._tracks), 1)
        if cut or missing or time - self._searched >= _SEARCH_EVERY:
            self._searched = time
            found = distinct(found + _best_of(self.aligner.search(picture)))
        return found

    def _assign(self, places: list[Place], time: float) -> None:
        """Give each place to the track that suits it best: whose start led there proves nothing."""
        centres = np.array([place.centre for place in places], complex)
        pairs = [
            (mismatch, t, p)
            for t, track in enumerate(self._tracks)
            for mismatch, p in track.mismatches(places, centres, time)
        ]
        tracks, free = dict(enumerate(self._tracks)), dict(enumerate(places))
        for mismatch, t, p in sorted(pairs):
            if mismatch < 1 and t in tracks and p in free:
                tracks.pop(t).see(free.pop(p), time)
        for track in tracks.values():
            track.in_view, track.smoother = False, None
        for place in free.values():
            self._tracks.append(Track(self._next_id, place, time))
            self._next_id += 1

    def _face(self, track: Track, picture: Picture) -> Face:
        sighting, now = track.place.sighting, (picture, track.place.side, track.time)
        face = sighting.face
        if track.smoother:
            parameters = track.smoother.update(sighting, *now)
            face = measured(self.aligner.model, picture, *parameters, face.score).face
        elif self.smooth:
            track.smoother = Smoother(sighting, *now)
        face.id = track.id
        return face


def _best_of(sightings: list[Sighting]) -> list[Sighting]:
    sure = [sighting for sighting in sightings if sighting.face.score >= _LOST_BELOW]
    return distinct(sorted(sure, key=lambda sighting: -sighting.face.score))
