"""The records that the readers of several pictures give."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pifa.arrays import Pixels


class Frame(NamedTuple):
    """A frame of a video, an animation or a camera."""

    pixels: "Pixels"
    """(height,width,3) bytes in RGB order, upright."""
    time: float
    """Seconds from the first frame."""
    share: float
    """How much of a file has been read, from 0 to 1."""
    number: int
    """Its place in the recording, from 0. Frames that are lost to damage are counted too."""


class MediaFrame(NamedTuple):
    """A still, a page of a document, or a frame."""

    pixels: "Pixels"
    """(height,width,3) bytes in RGB order, upright. A still's may not be contiguous."""
    number: int | None
    """The frame or the page, from 0. A still has none."""
    time: float | None
    """Seconds from the first frame. Stills and pages have none."""
    share: float
    """How much of the file has been read, from 0 to 1."""
    lens: float | None = None
    """A still's `Picture.lens`."""
