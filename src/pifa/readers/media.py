"""Any file of pictures, whether a still, a document of pages, an animation or a video.

Importing this module loads no image or video library.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal

from pifa.errors import ImageError, VideoError, blaming
from pifa.readers import signatures
from pifa.readers.folders import SUFFIXES, VIDEO_SUFFIXES, is_camera
from pifa.readers.frames import Frame, MediaFrame
from pifa.readers.video import read_recording

__all__ = ["MediaFrame", "is_for_pillow", "kind_of_content", "read_media"]

# Such a video is JPEGs in a row, so only its name tells it from a photo.
_MOTION_JPEG_SUFFIXES = ".mjpeg", ".mjpg"


def kind_of_content(path: str) -> Literal["image", "video"] | None:
    """What a file's first bytes show it to be. An animation counts as an image here."""
    if not os.path.isfile(path):  # noqa: PTH113 (reading would hang on a pipe, and use it up)
        return None
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a `Path` takes as long as the reading)
            head = signatures.read_head(file)
    except OSError:
        return None
    if signatures.image_format(head) and not path.lower().endswith(_MOTION_JPEG_SUFFIXES):
        return None if signatures.is_camera_raw(head) else "image"
    return "video" if signatures.is_video(head) or signatures.image_format(head) else None


def read_media(path: str, threads: int = 0) -> Iterator[MediaFrame]:
    """The pictures of a file, which is known by its content, or of "camera:0".

    `threads` decode a video: 0 for every core. An `ImageError` or a `VideoError` follows all the
    good frames.
    """
    from pifa.readers.images import read_pictures

    if is_camera(path):
        yield from map(_as_media, read_recording(None, path, threads))
        return
    suffix = os.path.splitext(path)[1].lower()  # noqa: PTH122
    with (
        blaming(path, VideoError if suffix in VIDEO_SUFFIXES else ImageError),
        Path(path).open("rb") as file,
    ):
        if is_for_pillow(file, path):
            yield from read_pictures(file, path)
        else:
            yield from map(_as_media, read_recording(file, path, threads))


def is_for_pillow(file: IO[bytes], path: str) -> bool:
    """Where the first bytes say nothing, the suffix decides whose message the user gets."""
    head, suffix = signatures.read_head(file), os.path.splitext(path)[1].lower()  # noqa: PTH122
    if signatures.image_format(head):
        return suffix not in _MOTION_JPEG_SUFFIXES
    return suffix in SUFFIXES and not signatures.is_video(head)


def _as_media(frame: Frame) -> MediaFrame:
    return MediaFrame(pixels=frame.pixels, number=frame.number, time=frame.time, share=frame.share)
