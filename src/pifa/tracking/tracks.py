"""Who is who in a video: following known faces, confirming new ones, and giving out ids.

Two scores are at work. A search's is the chance that a find is a face, and decides who gets an id.
The aligner's own tells how well a face is aligned, and decides only whether it can be followed.
"""

import numpy as np

from pifa.arrays import Floats
from pifa.duplicates import distinct
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.sightings import Sighting, followed
from pifa.tracking.appearance import correlation_distance, frame_appearance
from pifa.tracking.observation import Observation
from pifa.tracking.track import MAX_COST, Track
from pifa.tracking.watch import Region

# In seconds.
_REMEMBERED_FOR = 2.0  # someone who is out of view for longer comes back with a new id
_EXPECTED_FOR = 0.5  # for so long, someone who was lost is taken to be where they were

_FOLLOWED_FROM = 0.5  # the aligner's score. A face that it is less sure of is left to searches
_SURE_FROM = 0.9  # a search's score. A find that scores lower is doubtful
_SURE_ON_HEAD_FROM = 0.96  # an ear or a ponytail is far likelier there than a second face
_CUT_DISTANCE = 0.3  # two frames whose appearances differ by more are of different shots


class Tracks:
    """The people of one video. For each frame, call `follow` and then `match`.

    Attributes:
        is_cut: Whether the frame is the first of its shot.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._next_id, self._time, self.is_cut = model, 0, 0.0, True
        self._tracks: list[Track] = []
        self._unknown: list[Observation] = []  # the last frame's faces that got no id
        self._frame_shape: tuple[int, ...] = ()
        self._appearance: Floats = np.empty(0)

    def follow(self, picture: Picture, time: float) -> list[Observation]:
        """Begin a frame. Returns the faces that could be followed into it."""
        self._begin_frame(picture, time)
        expected = [
            track.expected_state(time)
            for track in self._tracks
            if track.in_view and track.latest.quality >= _FOLLOWED_FROM
        ]
        if not expected:
            return []
        state = expected[0] if len(expected) == 1 else FaceState.concatenate(expected)
        sightings = [
            sighting
            for sighting in followed(self._model, picture, state)
            if sighting.face.score >= _FOLLOWED_FROM
        ]
        best_first = sorted(sightings, key=lambda sighting: -sighting.face.score)
        return [Observation(sighting, picture) for sighting in distinct(best_first)]

    def open_places(self, followed: list[Observation]) -> list[Region]:
        """Where only a search can tell more: round faces that await an id, or were just lost."""
        lost = self._expected() if len(followed) < len(self._tracks) else []
        unfollowed = [face for face in lost if not any(map(face.is_at, followed))]
        return [face.surroundings for face in unfollowed + self._unknown]

    def match(
        self, picture: Picture, followed: list[Observation], found: list[Sighting]
    ) -> list[Track]:
        """End a frame with what a search found in it. Returns those in view, in order of id."""
        observations = self._merged(picture, followed, found) if found else followed
        self._start_tracks(self._continue_tracks(observations))
        return [track for track in self._tracks if track.in_view]

    def _begin_frame(self, picture: Picture, time: float) -> None:
        """Notice a cut, and forget those who cannot be in this frame."""
        appearance, shape = frame_appearance(picture), picture.pixels.shape[:2]
        is_new_video = shape != self._frame_shape or time < self._time
        self.is_cut = (
            is_new_video or correlation_distance(appearance, self._appearance) > _CUT_DISTANCE
        )
        self._tracks = [
            track
            for track in self._tracks
            if not is_new_video and (track.in_view or time - track.time < _REMEMBERED_FOR)
        ]
        if self.is_cut:
            self._unknown = []
        for track in self._tracks:
            track.cut_since_seen |= self.is_cut
        self._appearance, self._frame_shape, self._time = appearance, shape, time

    def _expected(self) -> list[Observation]:
        """The latest of each person who should be in this frame."""
        return [
            track.latest
            for track in self._tracks
            if not track.cut_since_seen
            and (track.in_view or self._time - track.time < _EXPECTED_FOR)
        ]

    def _merged(
        self, picture: Picture, followed: list[Observation], found: list[Sighting]
    ) -> list[Observation]:
        """The followed faces, with the scores of any finds of them, and then the other finds."""
        apart = distinct([observation.sighting for observation in followed] + found)
        observations = list(followed)
        for sighting in found:
            find, score = Observation(sighting, picture), sighting.face.score
            if same := next(filter(find.is_at, followed), None):
                same.score = score
            elif sighting in apart:
                find.score = score
                find.is_doubtful = score < _SURE_FROM and not self._was_seen(find)
                observations.append(find)
        return observations

    def _was_seen(self, observation: Observation) -> bool:
        return any(map(observation.is_at, self._unknown))

    def _continue_tracks(self, observations: list[Observation]) -> list[Observation]:
        """Pair observations with tracks, cheapest first. Returns those that are left over.

        Which track a face was followed from is ignored: where two people cross, following can
        slip from one to the other.
        """
        centres = np.array([observation.centre for observation in observations], complex)
        pairs = [
            (cost, track_index, index)
            for track_index, track in enumerate(self._tracks)
            for cost, index in track.costs(observations, centres, self._time)
        ]
        free_tracks, unmatched = dict(enumerate(self._tracks)), dict(enumerate(observations))
        for cost, track_index, index in sorted(pairs):
            if cost < MAX_COST and track_index in free_tracks and index in unmatched:
                free_tracks.pop(track_index).see(unmatched.pop(index), self._time)
        for track in free_tracks.values():
            track.in_view, track.smoother = False, None
        return list(unmatched.values())

    def _start_tracks(self, observations: list[Observation]) -> None:
        """Give an id to each that is sure, or seen again. The others wait for the next frame."""
        unknown = []
        for observation in observations:
            score = observation.score or 0.0
            is_on_head = any(map(observation.is_on_head_of, self._expected()))
            if is_on_head and score < _SURE_ON_HEAD_FROM:
                continue
            is_sure = score >= _SURE_FROM and not is_on_head
            if is_sure or (score and self._was_seen(observation)):
                self._tracks.append(Track(self._next_id, observation, self._time))
                self._next_id += 1
            else:
                unknown.append(observation)
        self._unknown = unknown
