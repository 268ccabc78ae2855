"""One input of a job."""

from typing import NamedTuple

from pifa.readers.box_formats import Boxes


class Source(NamedTuple):
    path: str
    """As the user gave it."""
    name: str
    """For the files that are made of it: a relative path. Listing mostly takes its suffix off."""
    is_video: bool = False
    """Whether it looks like one, and so is a task by itself. Its content has the last word."""
    error: str | None = None
    """What is already known to be wrong with it."""
    boxes: Boxes | None = None
    location: str = ""
    """Its absolute path."""
    position: int = 0
    """Among the job's inputs, from 0."""
    size: int | None = None
    """In bytes, when it was listed. None if there was no such file."""
    modified_ns: int | None = None
