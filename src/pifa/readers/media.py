"""Any file of pictures, whether a still, a document of pages, an animation or a video.

Importing this module loads no image or video library.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pifa.errors import ImageError, blaming
from pifa.readers import signatures
from pifa.readers.folders import SUFFIXES, is_camera

if TYPE_CHECKING:
    from pifa.arrays import Pixels


class MediaFrame(NamedTuple):
    pixels: "Pixels"
    """RGB."""
    number: int | None
    """The frame or the page, from 0. A still has none."""
    time: float | None
    """Seconds from the first frame. Stills and pages have none."""
    share: float
    """How much of the file has been read, from 0 to 1."""


def kind_of_content(path: str) -> Literal["image", "video"] | None:
    """What a file's first bytes show it to be. An animation counts as an image here."""
    try:
        if not os.path.isfile(path):  # noqa: PTH113 (reading would hang on a pipe, and use it up)
            return None
        with open(path, "rb") as file:  # noqa: PTH123 (a `Path` takes as long as the reading)
            head = file.read(signatures.HEAD_BYTES)
    except OSError:
        return None
    if signatures.image_format(head):
        return None if signatures.is_camera_raw(head) else "image"
    return "video" if signatures.is_video(head) else None


def read_media(path: str, threads: int = 0) -> Iterator[MediaFrame]:
    """The pictures of a file, which is known by its content, or of "camera:0".

    `threads` decode a video: 0 for every core. An `ImageError` or a `VideoError` follows all the
    good frames.
    """
    from pifa.readers.images import read_pages
    from pifa.readers.video import read_video

    if not is_camera(path):
        with blaming(path, ImageError), Path(path).open("rb") as file:
            head = file.peek(signatures.HEAD_BYTES)
            named_as_image = Path(path).suffix.lower() in SUFFIXES
            if signatures.image_format(head) or (named_as_image and not signatures.is_video(head)):
                yield from (MediaFrame(*page) for page in read_pages(file, path))
                return
    for frame in read_video(path, threads):
        yield MediaFrame(frame.pixels, frame.number, frame.time, frame.share)
