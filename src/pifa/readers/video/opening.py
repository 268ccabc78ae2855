"""Opening a video file or a camera with FFmpeg, through PyAV."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import av

from pifa.errors import VideoError
from pifa.imaging.picture import MAX_PIXELS
from pifa.readers.video.framing import AVI_CHUNK_HEADER

# Playlists and the like are left out, as they have FFmpeg open other files and addresses.
# The formats of sound are listed so that the message can say "no video stream".
_CONTAINERS = (
    "asf,avi,dv,flv,gif,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,"
    "nut,ogg,rm,yuv4mpegpipe,aac,flac,mp3,wav"
)
# FFmpeg's camera driver on each system, and how it spells a device.
_CAMERAS = {
    "linux": ("v4l2", "/dev/video{}"),
    "darwin": ("avfoundation", "{}"),
    "win32": ("dshow", "video={}"),
}
# macOS and Windows refuse a frame rate that the camera lacks, and PyAV cannot list those that it
# has. None leaves the choice to the driver, though on macOS that only means 29.97.
_CAMERA_RATES = "30", None, "60", "25", "24", "50", "20", "15", "10", "5"
_USUAL_RATE = 25  # FFmpeg's choice for a stream that states none


@dataclass(frozen=True)
class Recording:
    """An open video stream."""

    name: str
    container: Any
    stream: Any
    file: IO[bytes] | None
    """For reading at any place, apart from FFmpeg. A camera and a pipe have none."""

    @cached_property
    def format(self) -> str:
        """FFmpeg's first name for the container, such as "mov" for MP4 and "matroska" for WebM."""
        return str(self.container.format.name).partition(",")[0]

    @cached_property
    def tick(self) -> float:
        """The unit of the stream's time stamps, in seconds."""
        return float(self.stream.time_base)

    @cached_property
    def stated_step(self) -> float:
        """The usual seconds from one frame to the next, as far as FFmpeg can tell at the start."""
        return 1 / float(self.stream.guessed_rate or _USUAL_RATE)

    @property
    def has_stamps(self) -> bool:
        """A bare stream, such as an .h264 file, states no times."""
        return not self.container.format.flags & av.format.Flags.no_timestamps.value

    @cached_property
    def avi_index(self) -> dict[int, int]:
        """Each packet's stamp by its position, if this is an AVI with a whole index."""
        index = self.stream.index_entries if self.format == "avi" else []
        # Without one, FFmpeg lists the packets that it has seen, and these stop short of the end.
        # An AVI's count of frames is in ticks, as it pads a pause with empty frames.
        frame_ticks = max(round(self.stated_step / self.tick), 1)
        if not len(index) or index[len(index) - 1].timestamp + frame_ticks < self.stream.frames:
            return {}
        return {entry.pos + AVI_CHUNK_HEADER: entry.timestamp for entry in index}

    @cached_property
    def stamps_outlast_gaps(self) -> bool:
        """FFmpeg stamps the packets of AVI and MXF by counting them, which fails after a gap."""
        return self.has_stamps and (self.format not in ("avi", "mxf") or bool(self.avi_index))

    @property
    def is_compressed(self) -> bool:
        """Whether no stream is raw sound or raw video."""
        codecs = (stream.codec_context for stream in self.container.streams)
        return not any(codec and codec.name.startswith(("pcm", "raw")) for codec in codecs)

    @property
    def stated_length(self) -> float:
        """The video's length in seconds, or 0 if the file does not state it."""
        container, stream = self.container, self.stream
        # FFmpeg measures these three by what is left of the file, so a cut does not show.
        if self.format in ("mpeg", "mpegts", "ogg"):
            return 0.0
        if self.format == "avi":  # its duration is scaled to what is left, but its count is not
            return float(stream.frames * stream.time_base)
        if stream.duration and self.format != "asf":
            return float(stream.duration * stream.time_base)
        start = float((stream.start_time or 0) * stream.time_base)
        clock = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
        if clock and self.format == "matroska":  # elsewhere, it was only copied from the source
            hours, minutes, seconds = map(float, clock.groups())
            return 3600 * hours + 60 * minutes + seconds - start
        if len(container.streams) > 1:  # the container's length may be that of a longer sound track
            return 0.0
        return max(float(container.duration or 0) / av.time_base - start, 0.0)


@contextmanager
def open_recording(file: IO[bytes] | None, name: str, threads: int) -> Iterator[Recording]:
    """The main video stream of an open file or, with no file, of the camera of this name."""
    with _open_file(file, name) if file else _open_camera(name) as container:
        cover_art = av.stream.Disposition.attached_pic
        videos = [video for video in container.streams.video if not video.disposition & cover_art]
        if not videos:
            raise VideoError(f"{name}: has no video stream")
        best = container.streams.best("video")
        stream = best if best in videos else videos[0]
        if stream.codec_context is None:
            raise VideoError(f"{name}: its video is in a format that FFmpeg cannot decode")
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
        yield Recording(name, container, stream, file if file and file.seekable() else None)


def _open_file(file: IO[bytes], name: str) -> Any:
    allowed = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS}
    # Before PyAV 19, a title that is not UTF-8 stops the opening.
    lenient: Any = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    # FFmpeg reads faster by name. A pipe cannot be opened again, as its first bytes are gone.
    source = f"file:{name}" if file.seekable() else file
    try:
        return av.open(source, "r", container_options=allowed, **lenient)
    except (av.FFmpegError, ValueError) as error:
        cause = "not an image or a video in a known format, or cut short before its index"
        raise VideoError(f"{name}: {cause}") from error


def _open_camera(name: str) -> Any:
    driver, spelling = _CAMERAS.get(sys.platform, _CAMERAS["linux"])
    device = name.removeprefix("camera:")
    device = device if device.startswith("/") else spelling.format(device)
    for rate in _CAMERA_RATES:
        try:
            return av.open(device, format=driver, options={"framerate": rate} if rate else {})
        except (av.FFmpegError, ValueError) as error:
            refusal = error
    cause = f": {refusal.strerror}" if isinstance(refusal, OSError) else ""
    raise VideoError(f"{name}: the camera cannot be opened{cause}") from refusal
