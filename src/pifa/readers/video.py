"""The frames of a video file or a camera, as a player shows them."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pifa.arrays import Pixels
from pifa.errors import VideoError
from pifa.extras import require_extra
from pifa.imaging.picture import MAX_PIXELS
from pifa.readers.folders import is_camera

# Not playlists and the like, which have FFmpeg open other files and addresses.
_CONTAINERS = (
    "asf,avi,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,rm,"
    "yuv4mpegpipe,aac,flac,mp3,wav"
)
_CAMERAS = {
    "linux": ("v4l2", "/dev/video{}"),
    "darwin": ("avfoundation", "{}"),
    "win32": ("dshow", "video={}"),
}
_USUAL_RATE = 25


class Frame(NamedTuple):
    pixels: Pixels
    """RGB."""
    time: float
    """Seconds from the first frame."""
    share: float
    """How much of a file has been read, from 0 to 1."""
    number: int
    """Its place in the recording, from 0. Frames that damage took are counted too."""


def read_video(source: str | os.PathLike[str], threads: int = 0) -> Iterator[Frame]:
    """A file's frames, or those of "camera:0". `threads` decode them: 0 for every core.

    Where it is damaged or breaks off, a `VideoError` follows all the good frames.
    """
    if not isinstance(source, str | os.PathLike):
        raise VideoError(f'a video must be a path, or a camera such as "camera:0", not {source!r}')
    name = os.fspath(source)
    require_extra("video", f"{name}: reading video")
    import av

    with _open(name) as container:
        still = av.stream.Disposition.attached_pic
        streams = [own for own in container.streams.video if not own.disposition & still]
        if not streams:
            raise VideoError(f"{name}: has no video stream")
        best = container.streams.best("video")
        stream = best if best in streams else streams[0]
        if stream.codec_context is None:
            raise VideoError(f"{name}: its video is in a format that FFmpeg cannot decode")
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        stream.thread_type, stream.thread_count = "AUTO", threads
        try:
            yield from _frames(name, container, stream)
        except av.FFmpegError as error:
            raise VideoError(f"{name}: a frame cannot be converted: {error.strerror}") from error


def _open(name: str) -> Any:
    import av

    try:
        if is_camera(name):
            driver, pattern = _CAMERAS.get(sys.platform, _CAMERAS["linux"])
            device = name.removeprefix("camera:")
            device = device if device.startswith("/") else pattern.format(device)
            return av.open(device, format=driver, options={"framerate": "30"})
        allowed = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS}
        # Before PyAV 19, a title that is not UTF-8 stops the opening.
        lenient: Any = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
        return av.open(f"file:{name}", container_options=allowed, **lenient)
    except OSError as error:
        raise VideoError(f"{name}: {error.strerror}") from error
    except (av.FFmpegError, ValueError) as error:
        cause = "not an image or a video in a known format, or cut short before its index"
        raise VideoError(
            f"{name}: {'the camera cannot be opened' if is_camera(name) else cause}"
        ) from error


def _frames(name: str, container: Any, stream: Any) -> Iterator[Frame]:
    from av.video.reformatter import VideoReformatter

    step, converter = 1 / float(stream.guessed_rate or _USUAL_RATE), VideoReformatter()
    size = 0 if is_camera(name) else Path(name).stat().st_size
    count, start, time, end, damage = 0, None, -step, 0.0, None
    for frame, position in _decoded(container, stream):
        if frame is None or frame.is_corrupt:
            damage = damage or (count, max(time, 0))
            continue
        # AVI states no times of showing, and FFmpeg's guess at them is off at the start.
        stamp = frame.dts if container.format.name == "avi" else frame.best_effort_timestamp
        stated = None if stamp is None else float(stamp * stream.time_base)
        if stated is not None and (start is None or stated - start <= time):
            start = stated - (time + step)  # at the first frame, or where the clock jumps back
        time = time + step if stated is None or start is None else stated - start
        end = time + (float(frame.duration * stream.time_base) or step)
        yield Frame(
            _as_shown(frame, stream, converter),
            round(time, 6) + 0.0,
            position / size if size else 0,
            count,
        )
        count += 1
    # A capture may begin between key frames, with a stretch that cannot be shown.
    unshown = (start or 0) - float((stream.start_time or 0) * stream.time_base)
    length = _stated_length(container, stream) - max(unshown, 0)
    if end < length - max(0.25, 3 * step) or (damage and damage[0] == count):
        whole = f" of {length:.2f}" if length > end else ""
        raise VideoError(f"{name}: breaks off at frame {count}, after {end:.2f}{whole} seconds")
    if damage:
        raise VideoError(f"{name}: is damaged at frame {damage[0]}, after {damage[1]:.2f} seconds")
    if not count:
        raise VideoError(f"{name}: its video stream has no frames")


def _decoded(container: Any, stream: Any) -> Iterator[tuple[Any, int]]:
    """Frames, or None where one is lost, each with how many bytes are read."""
    import av

    position = 0
    try:
        for packet in container.demux(stream):
            position = packet.pos or position
            if not packet.size and packet.pts is not None:
                continue  # Theora's "the same again", which would tell the decoder to end
            try:
                frames = packet.decode() + [None] * packet.is_corrupt
            except av.FFmpegError:
                frames = [None]
            yield from ((frame, position) for frame in frames)
    except av.FFmpegError:
        yield from ((frame, position) for frame in [*stream.decode(None), None])


def _stated_length(container: Any, stream: Any) -> float:
    """In seconds, or 0. The container's own may be that of a longer sound track."""
    if stream.codec_context.name == "theora":  # a still picture at its end takes no frames
        return 0.0
    if "avi" in container.format.name:  # FFmpeg scales its duration to what is left of the file
        return float(stream.frames * stream.time_base)
    if stream.duration and "asf" not in container.format.name:
        return float(stream.duration * stream.time_base)
    start = float((stream.start_time or 0) * stream.time_base)
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - start
    return (container.duration or 0) / 1e6 - start if len(container.streams) == 1 else 0.0


def _as_shown(frame: Any, stream: Any, converter: Any) -> Pixels:
    """With square pixels, and turned or mirrored as the file asks."""
    width = round(frame.width * np.clip(float(stream.sample_aspect_ratio or 1), 0.25, 4))
    pixels: Pixels = converter.reformat(frame, width, format="rgb24", threads=1).to_ndarray()
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)
