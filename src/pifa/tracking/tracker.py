"""The public tracker."""

import math
from copy import copy
from numbers import Real

import numpy as np

from pifa.aligner import Aligner, checked_min_score
from pifa.errors import OptionError
from pifa.face import Face
from pifa.face_builder import build_faces, set_camera
from pifa.imaging.picture import Picture
from pifa.readers.images import ImageSource, read_image
from pifa.sightings import Sighting
from pifa.tracking.observation import Observation
from pifa.tracking.smoother import Smoother
from pifa.tracking.track import Track
from pifa.tracking.tracks import Tracks
from pifa.tracking.watch import Region, Watch

_USUAL_STEP = 1 / 30  # seconds


class Tracker:
    """Follows the faces of one video or camera from frame to frame.

    Each person keeps their `id`, which counts from 0. A tracker remembers earlier frames, so use
    one for each video, from one thread at a time.

    Args:
        aligner: Finds and aligns the faces. Several trackers may share one. The default is
            `Aligner()`.
        smooth: Whether to steady a face that is still. Real movement, such as a blink, passes.
        min_score: The least `Face.score` of a face that is reported. The default is the aligner's.

    Raises:
        OptionError: `aligner` is not an `Aligner`, or `min_score` is not from 0 to 1.
    """

    def __init__(
        self, aligner: Aligner | None = None, smooth: bool = True, *, min_score: float | None = None
    ) -> None:
        if not isinstance(aligner, Aligner | None):
            raise OptionError(f"aligner must be a pifa.Aligner, not {type(aligner).__name__}")
        self.aligner, self.smooth = aligner or Aligner(), smooth
        if min_score is not None:
            self.aligner = copy(self.aligner)  # others may share it
            self.aligner.min_score = checked_min_score(min_score)
        self.reset()

    def reset(self) -> None:
        """Forget everyone, as before another video."""
        self._tracks, self._time = Tracks(self.aligner.model), -_USUAL_STEP
        self._watch: Watch | None = None

    def update(self, frame: ImageSource, time: float | None = None) -> list[Face]:
        """Find the faces in the next frame.

        Args:
            frame: The image, in any form that an `Aligner` takes.
            time: When it was taken, in seconds. Without it, frames are 1/30 s apart. An earlier
                time than the last, or a frame of another size, starts all tracks anew.

        Returns:
            The faces that are in view, in the order of their `id`. Each has the `score` of the
            latest search that found it.

        Raises:
            ImageError: The frame cannot be read.
            OptionError: `time` is not a finite number.
        """
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise OptionError(f"time must be a number of seconds, not {time!r}")
        picture = read_image(frame, self.aligner.color == "bgr")
        self._time = self._time + _USUAL_STEP if time is None else float(time)
        followed = self._tracks.follow(picture, self._time)
        in_view = self._tracks.match(picture, followed, self._search(picture, followed))
        faces = [self._face(track, picture) for track in in_view]
        if self.aligner.camera:
            set_camera(faces, self.aligner.camera)
        return faces

    def _search(self, picture: Picture, followed: list[Observation]) -> list[Sighting]:
        """One search at most: of the whole frame, of a part, or mostly of nothing."""
        if self._watch is None or self._tracks.is_cut or self._watch.is_stale(self._time):
            self._watch = Watch(picture, self._time, self.aligner.min_face)
            return self._search_whole(picture)
        regions = self._tracks.open_places(followed)
        if changed := self._watch.changed_region(picture, [face.head for face in followed]):
            regions.append(changed)
        if not regions:
            return []
        if self.aligner.detector is not None:  # it may need whole frames
            return self._search_whole(picture)
        return self._search_region(picture, Region.round_all(regions), followed)

    def _search_whole(self, picture: Picture) -> list[Sighting]:
        """Each box of the user's own detector gives a face, however low that scores."""
        found = self.aligner.search(picture)
        return [sighting for sighting in found if sighting.face.score >= self.aligner.min_score]

    def _search_region(
        self, picture: Picture, region: Region, followed: list[Observation]
    ) -> list[Sighting]:
        """The followed faces are not aligned a second time."""
        aligner, (rows, columns) = self.aligner, region.slices()
        part = Picture.of(np.ascontiguousarray(picture.pixels[rows, columns]), picture.bgr)
        if not part.area:
            return []
        candidates = aligner.model.detector(part, aligner.min_face, aligner.min_score)
        candidates.boxes += (columns.start, rows.start) * 2
        is_new = [
            not any(face.fills(complex(x0 + x1, y0 + y1) / 2, x1 - x0) for face in followed)
            for x0, y0, x1, y1 in candidates.boxes.tolist()
        ]
        return aligner.examine(picture, candidates[np.array(is_new, bool)])

    def _face(self, track: Track, picture: Picture) -> Face:
        """The track's face in this frame, smoothed from its second aligned frame on."""
        latest = track.latest
        face, alignment, side = latest.sighting.face, latest.alignment, latest.side
        if not (self.smooth and latest.quality):
            track.smoother = None
        elif track.smoother:
            smoothed = track.smoother.update(face, alignment, picture, side, track.time)
            (face,) = build_faces(self.aligner.model, picture, smoothed.alignment, smoothed.axes)
        else:
            track.smoother = Smoother(face, alignment, picture, side, track.time)
        if latest.quality:
            track.head_size.hold(face)
        face.id, face.score = track.id, track.score
        if face.built_in:
            face.built_in.id, face.built_in.score = track.id, track.score
        return face
