"""The frames of a video, an animation or a camera, as a player shows them.

A video flows through these modules in order:

- `opening` opens the file or the camera, and picks its video stream.
- `demuxing` reads that stream's packets.
- `packets` marks where they are damaged, or where `framing` shows that some are lost.
- `decoding` turns the packets into frames, and leaves out those that the damage spoils.
- `timeline` gives each frame its number and its time, and keeps the list of gaps.
- `display` converts a frame to upright RGB, with `hdr` for high dynamic range.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from pifa.errors import ImageError, VideoError, blaming
from pifa.extras import require_extra
from pifa.readers import signatures
from pifa.readers.folders import is_camera
from pifa.readers.frames import Frame

if TYPE_CHECKING:
    from pifa.readers.video.opening import Recording
    from pifa.readers.video.timeline import Place

__all__ = ["UNREADABLE", "Frame", "decoded_frames", "read_recording", "read_video"]

UNREADABLE = "the video is damaged, or of an unusual kind"


def read_video(source: str | os.PathLike[str], threads: int = 0) -> Iterator[Frame]:
    """Read the frames of a video, an animation or a camera, one at a time.

    Args:
        source: the file's path, or a camera such as "camera:0".
        threads: how many decode the frames, or 0 for one on each core.

    Raises:
        VideoError: if it cannot be opened. If frames are lost to damage, or the file breaks off,
            the error names the gaps and follows all the good frames.
    """
    if not isinstance(source, str | os.PathLike):
        raise VideoError(f'a video must be a path, or a camera such as "camera:0", not {source!r}')
    if is_camera(name := os.fspath(source)):
        yield from read_recording(None, name, threads)
        return
    with blaming(name, VideoError), Path(name).open("rb") as file:
        if signatures.image_format(signatures.read_head(file)) in signatures.ANIMATION_FORMATS:
            yield from _read_animation(file, name)
        else:
            yield from read_recording(file, name, threads)


def read_recording(file: IO[bytes] | None, name: str, threads: int) -> Iterator[Frame]:
    """The frames that FFmpeg decodes from an open file or, with no file, from a camera."""
    require_extra("video", f"{name}: reading video")
    from pifa.readers.video.display import Display
    from pifa.readers.video.opening import open_recording

    with blaming(name, VideoError, UNREADABLE), open_recording(file, name, threads) as recording:
        display = Display(recording)
        for frame, place, share in decoded_frames(recording):
            yield Frame(display.pixels(frame), time=place.time, share=share, number=place.number)


def decoded_frames(recording: "Recording") -> Iterator[tuple[Any, "Place", float]]:
    """PyAV's good frames, each with its place and the share of the file that has been read."""
    from pifa.readers.video.decoding import Decoded, Decoder
    from pifa.readers.video.packets import PacketReader
    from pifa.readers.video.timeline import Timeline

    packets, decoder, timeline = PacketReader(recording), Decoder(recording), Timeline(recording)
    for event in decoder.decode(packets):
        if not isinstance(event, Decoded):
            timeline.note(event)
        elif place := timeline.place(event):
            yield event.frame, place, packets.share
        elif timeline.has_lost_count:
            break
    if fault := timeline.fault(decoder.after_damage):
        raise VideoError(f"{recording.name}: {fault}")


def _read_animation(file: IO[bytes], name: str) -> Iterator[Frame]:
    import numpy as np

    from pifa.readers.images import read_pictures

    try:
        for frame in read_pictures(file, name):
            yield Frame(
                pixels=np.ascontiguousarray(frame.pixels),
                time=frame.time or 0.0,
                share=frame.share,
                number=frame.number or 0,
            )
    except ImageError as error:
        raise VideoError(str(error)) from error
