"""A video stream's packets as FFmpeg finds them, and the marks that stand between packets."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import av

from pifa.readers.video.opening import Recording

_RETRIES = 100  # a demuxer that finds its way again does so within a few tries
_CAMERA_POLL, _CAMERA_PATIENCE = 0.002, 10.0  # seconds


class Loss(NamedTuple):
    """Bytes of the stream are lost at this place."""

    is_at_start: bool = False
    packet: Any = None
    """The damaged packet, if it is still there."""


class End(NamedTuple):
    """The last thing that a stream gives."""

    is_whole: bool | None
    """Whether the container ends as it should, if that can be known."""


def demux(recording: Recording) -> Iterator[Any]:
    """PyAV's packets, or a `Loss` for each error. PyAV stops at an error, so it is begun again."""
    failures, waited = 0, 0.0
    while failures < _RETRIES and waited < _CAMERA_PATIENCE:
        try:
            for packet in recording.container.demux(recording.stream):
                failures, waited = 0, 0.0
                if packet.size:
                    if recording.avi_index:
                        packet.dts = recording.avi_index.get(packet.pos, packet.dts)
                    yield packet
                # An empty packet with a stamp repeats a frame, and one without is the end.
                # Past the end, PyAV trips over any stream that the damage has made up.
                elif packet.pts is None and packet.pos is None:
                    break
            return
        except BlockingIOError:  # a camera on macOS has no new frame yet
            time.sleep(_CAMERA_POLL)
            waited += _CAMERA_POLL
        except av.FFmpegError:
            failures += 1
            yield Loss()
    yield Loss()
