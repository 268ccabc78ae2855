"""What to hide in a file's pictures. Boxes are x0, y0, x1, y1 in shares of the picture's size."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Floats, Pixels
from pifa.blurring.stretches import Seen, unseen_boxes
from pifa.duplicates import distinct
from pifa.face import Face
from pifa.imaging.picture import Picture
from pifa.readers.images import read_image
from pifa.sightings import Sighting, from_candidates
from pifa.tracking.tracks import Tracks


def every_find(aligner: Aligner, picture: Picture) -> list[Sighting]:
    """Also those that an `Aligner` takes for doubles or ears: in a crowd, some are other people."""
    candidates = aligner.model.detector(picture, aligner.min_face, aligner.min_score)
    return from_candidates(aligner.model, picture, candidates, aligner.min_score)


def head_boxes(faces: Iterable[Face], pixels: Pixels, margin: float) -> Floats:
    """(n,4) boxes round the whole heads, with a margin."""
    height, width, _ = pixels.shape
    corners = np.reshape([face.head_box for face in faces], (-1, 2, 2)) + 0.5  # from the edge
    margins = margin * (corners - corners[:, ::-1])
    boxes: Floats = ((corners + margins) / (width, height)).reshape(-1, 4)
    return boxes


class Heads:
    """The heads of one file. Add all its pictures, and then ask for their boxes."""

    def __init__(self, aligner: Aligner, margin: float) -> None:
        self._aligner, self._margin, self._tracks = aligner, margin, Tracks(aligner.model)
        self._boxes: list[Floats] = []
        self._times: list[float] = []
        self._by_id: dict[int, list[Seen]] = defaultdict(list)
        self._faces_in_stills = 0

    @property
    def count(self) -> int:
        """The faces of a still or of all pages, or the tracks of a video."""
        return self._faces_in_stills + len(self._by_id)

    @property
    def pictures(self) -> int:
        return len(self._boxes)

    def add(self, pixels: Pixels, time: float | None, opaque: Pixels | None = None) -> None:
        """The next RGB picture. A still or a page has no time.

        `opaque` is a translucent picture without its alpha, which anyone could take away.
        """
        picture = read_image(pixels)
        finds = every_find(self._aligner, picture)
        if opaque is not None:
            finds += every_find(self._aligner, read_image(opaque))
        faces, found = [sighting.face for sighting in finds], distinct(finds)
        if time is None:
            self._faces_in_stills += len(found)
        else:
            # Unlike a `Tracker`, this searches every frame whole, and hides even doubtful finds.
            # Following adds the faces that a search misses.
            in_view = self._tracks.match(picture, self._tracks.follow(picture, time), found)
            tracked = [track.latest.sighting.face for track in in_view]
            for track, box in zip(in_view, head_boxes(tracked, pixels, self._margin), strict=True):
                self._by_id[track.id].append(Seen(frame=self.pictures, box=box))
            faces += tracked
            self._times.append(time)
        self._boxes.append(head_boxes(faces, pixels, self._margin))

    def boxes(self) -> list[Floats]:
        """For each picture, the (n,4) boxes to hide."""
        boxes, times = self._boxes.copy(), np.array(self._times)
        for sightings in self._by_id.values():
            for frame, box in unseen_boxes(sightings, times):
                boxes[frame] = np.vstack([boxes[frame], box])
        return boxes
