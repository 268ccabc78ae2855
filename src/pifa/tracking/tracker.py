"""The public tracker."""

import math
from numbers import Real

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Floats
from pifa.duplicates import distinct
from pifa.errors import OptionError
from pifa.face import Face
from pifa.face_builder import build_faces
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.readers.images import ImageSource, read_image
from pifa.sightings import Sighting, followed
from pifa.tracking.appearance import correlation_distance, frame_appearance
from pifa.tracking.smoother import Smoother
from pifa.tracking.track import MAX_COST, Observation, Track

# In seconds.
_USUAL_STEP = 1 / 30
_SEARCH_EVERY = 0.48  # a search is slow, and this still finds a newcomer within half a second
_REMEMBERED_FOR = 2.0  # someone who is out of view for longer comes back with a new id

_LOST_SCORE = 0.5  # a face that scores lower is not followed
_CUT_DISTANCE = 0.3  # two frames whose appearances differ by more are of different shots


class Tracker:
    """Follows the faces of one video or camera from frame to frame.

    Each person keeps their `id`, which counts from 0. A tracker remembers earlier frames, so use
    one for each video, from one thread at a time.

    Args:
        aligner: Finds and aligns the faces. Several trackers may share one. The default is
            `Aligner()`.
        smooth: Whether to steady a face that is still. Real movement, such as a blink, passes.

    Raises:
        OptionError: `aligner` is not an `Aligner`.
    """

    def __init__(self, aligner: Aligner | None = None, smooth: bool = True) -> None:
        if not isinstance(aligner, Aligner | None):
            raise OptionError(f"aligner must be a pifa.Aligner, not {type(aligner).__name__}")
        self.aligner, self.smooth = aligner or Aligner(), smooth
        self.reset()

    def reset(self) -> None:
        """Forget everyone, as before another video."""
        self._tracks: list[Track] = []
        self._next_id, self._time, self._last_search = 0, -_USUAL_STEP, -math.inf
        self._frame_shape: tuple[int, ...] = ()
        self._appearance: Floats = np.empty(0)

    def update(self, frame: ImageSource, time: float | None = None) -> list[Face]:
        """Find the faces in the next frame.

        Args:
            frame: The image, in any form that an `Aligner` takes.
            time: When it was taken, in seconds. Without it, frames are 1/30 s apart. An earlier
                time than the last, or a frame of another size, starts all tracks anew.

        Returns:
            The faces that are in view, in the order of their `id`.

        Raises:
            ImageError: The frame cannot be read.
            OptionError: `time` is not a finite number.
        """
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise OptionError(f"time must be a number of seconds, not {time!r}")
        picture = read_image(frame, self.aligner.color == "bgr")
        time = self._time + _USUAL_STEP if time is None else float(time)
        is_cut = self._begin_frame(picture, time)
        sightings = self._sightings(picture, time, is_cut)
        self._match([Observation(sighting, picture) for sighting in sightings], time)
        return [self._face(track, picture) for track in self._tracks if track.in_view]

    def _begin_frame(self, picture: Picture, time: float) -> bool:
        """Forget those who cannot be in this frame. Returns whether it follows a cut."""
        appearance, shape = frame_appearance(picture), picture.pixels.shape
        is_new_video = shape != self._frame_shape or time < self._time
        is_cut = is_new_video or correlation_distance(appearance, self._appearance) > _CUT_DISTANCE
        self._tracks = [
            track
            for track in self._tracks
            if not is_new_video and (track.in_view or time - track.time < _REMEMBERED_FOR)
        ]
        for track in self._tracks:
            track.cut_since_seen |= is_cut
        self._appearance, self._frame_shape, self._time = appearance, shape, time
        return is_cut

    def _sightings(self, picture: Picture, time: float, is_cut: bool) -> list[Sighting]:
        """The faces that can be followed, and any that a search adds."""
        found = []
        if expected := [track.expected_state(time) for track in self._tracks if track.in_view]:
            state = expected[0] if len(expected) == 1 else FaceState.concatenate(expected)
            found = _sure_and_distinct(followed(self.aligner.model, picture, state))
        is_anyone_missing = len(found) < max(len(self._tracks), 1)
        if is_cut or is_anyone_missing or time - self._last_search >= _SEARCH_EVERY:
            self._last_search = time
            found = distinct(found + _sure_and_distinct(self.aligner.search(picture)))
        return found

    def _match(self, observations: list[Observation], time: float) -> None:
        """Pair observations with tracks, cheapest first. Those left over start new tracks.

        Which track a face was followed from is ignored: where two people cross, following can
        slip from one to the other.
        """
        centres = np.array([observation.centre for observation in observations], complex)
        pairs = [
            (cost, track_index, index)
            for track_index, track in enumerate(self._tracks)
            for cost, index in track.costs(observations, centres, time)
        ]
        free_tracks, unmatched = dict(enumerate(self._tracks)), dict(enumerate(observations))
        for cost, track_index, index in sorted(pairs):
            if cost < MAX_COST and track_index in free_tracks and index in unmatched:
                free_tracks.pop(track_index).see(unmatched.pop(index), time)
        for track in free_tracks.values():
            track.in_view, track.smoother = False, None
        for observation in unmatched.values():
            self._tracks.append(Track(self._next_id, observation, time))
            self._next_id += 1

    def _face(self, track: Track, picture: Picture) -> Face:
        """The track's face in this frame, smoothed from its second frame on."""
        face, alignment, side = track.latest.face, track.latest.alignment, track.latest.side
        if track.smoother:
            smoothed = track.smoother.update(face, alignment, picture, side, track.time)
            (face,) = build_faces(self.aligner.model, picture, smoothed.alignment, smoothed.axes)
        elif self.smooth:
            track.smoother = Smoother(face, alignment, picture, side, track.time)
        face.id = track.id
        if face.built_in:
            face.built_in.id = track.id
        return face


def _sure_and_distinct(sightings: list[Sighting]) -> list[Sighting]:
    """Those that score high enough to be followed. Of several on one face, the best stays."""
    sure = [sighting for sighting in sightings if sighting.face.score >= _LOST_SCORE]
    return distinct(sorted(sure, key=lambda sighting: -sighting.face.score))
