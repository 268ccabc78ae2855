"""A face in one frame, as the tracker compares it. Here x and y are one complex number."""

from pifa.imaging.picture import Picture
from pifa.sightings import Sighting
from pifa.tracking.appearance import appearance_at
from pifa.tracking.watch import Region

# In sides of the face.
_APPEARANCE_SIDE = 1.4  # it takes in the hair too, which tells people apart best
_HEAD_SIDE = 2.2  # a square round the face that holds its head at any pose
_SURROUNDINGS_SIDE = 4.0  # one that holds the face even after a quick move
_HAIR_REACH = 1.5  # from the face's centre
_APART = 0.7  # so much of another face's side counts against that: two may be cheek to cheek

# Two sightings of one face are less than so many sides apart, and differ in size by a lower factor.
_SAME_PLACE, _SAME_SIZE = 0.5, 1.6


class Observation:
    """A sighting that was followed or found.

    Attributes:
        quality: The aligner's own score. It is 0 for a face that could not be aligned.
        score: That of a search, if one found the face in this frame.
        is_doubtful: Whether only one search speaks for it, and not surely.
    """

    def __init__(self, sighting: Sighting, picture: Picture) -> None:
        x0, y0, x1, y1 = sighting.face.box.tolist()
        self.sighting, self.alignment = sighting, sighting.alignment
        self.side: float = max(x1 - x0, y1 - y0)
        ((x, y),) = self.alignment.state.translation.tolist()
        self.centre = complex(x, y)
        head_side = _APPEARANCE_SIDE * self.side
        self.appearance = appearance_at(picture, (x0 + x1) / 2, (y0 + y1) / 2, head_side)
        self.quality: float = self.alignment.scores.item()
        self.score: float | None = None
        self.is_doubtful = False

    @property
    def head(self) -> Region:
        return Region.square(self.centre, _HEAD_SIDE * self.side)

    @property
    def surroundings(self) -> Region:
        return Region.square(self.centre, _SURROUNDINGS_SIDE * self.side)

    def is_at(self, other: "Observation") -> bool:
        """Whether both show one face, by their places and sizes."""
        return other.fills(self.centre, self.side)

    def fills(self, centre: complex, side: float) -> bool:
        """Whether it is the face in this square."""
        small, large = sorted((self.side, side))
        return abs(self.centre - centre) < _SAME_PLACE * large and large < _SAME_SIZE * small

    def is_on_head_of(self, other: "Observation") -> bool:
        """The smaller it is, the further out it may lie, as a bun or a ponytail does."""
        return abs(self.centre - other.centre) < _HAIR_REACH * other.side - _APART * self.side
