"""Encoding a video's frames again, so that they are shown and timed as they were."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from pifa.errors import VideoError
from pifa.readers.video.display import display_matrix
from pifa.readers.video.opening import Recording

# For each container that can be written, by FFmpeg's name for reading it: the muxer and the codec.
_BY_FORMAT = {
    "mov": ("mp4", "libx264"),
    "matroska": ("matroska", "libx264"),
    "mpegts": ("mpegts", "libx264"),
    "flv": ("flv", "libx264"),
    "avi": ("avi", "mpeg4"),
    "asf": ("asf", "wmv2"),
    "mpeg": ("vob", "mpeg2video"),
    "ogg": ("ogg", "libvpx"),
    "h264": ("h264", "libx264"),
    "hevc": ("hevc", "libx265"),
}
# FFmpeg reads these as one of the above, so only the suffix tells them.
_BY_SUFFIX = {("mov", ".mov"): ("mov", "libx264"), ("matroska", ".webm"): ("webm", "libvpx-vp9")}
_HOLD_HEVC = "mp4", "mov", "matroska", "mpegts", "hevc"

# Each is set for a loss that is hard to see. B-frames would upset the times at a variable rate.
_VPX = {"crf": "20", "b": "40M", "deadline": "realtime", "cpu-used": "6"}
_FIXED_QUANTISER = {"qmin": "2", "qmax": "2"}
_CODEC_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18", "bf": "0"},
    "libx265": {"preset": "veryfast", "crf": "20", "x265-params": "log-level=none:bframes=0"},
    "libvpx": _VPX,
    "libvpx-vp9": _VPX,
    "mpeg4": _FIXED_QUANTISER,
    "mpeg2video": _FIXED_QUANTISER,
    "wmv2": _FIXED_QUANTISER,
}
_THREADS = 4  # always as many, as the bytes depend on it
_MPEG4_TICKS = 65_535  # the most in a second that it can state
_RGB, _BT601 = 0, 6  # FFmpeg's numbers for colour matrices


class Encoding(NamedTuple):
    muxer: str
    codec: str
    pixel_format: str

    @property
    def muxer_options(self) -> dict[str, str]:
        return {"movflags": "faststart"} if self.muxer in ("mp4", "mov") else {}


def encoding_for(recording: Recording) -> Encoding:
    """The copy keeps its name, so it must keep its kind of container."""
    suffix, source = Path(recording.name).suffix.lower(), recording.stream.codec_context
    if recording.format not in _BY_FORMAT:
        raise VideoError(
            f"{recording.name}: pifa cannot write this kind of video. Convert it to MP4 with ffmpeg"
        )
    muxer, codec = _BY_SUFFIX.get((recording.format, suffix), _BY_FORMAT[recording.format])
    is_deep = source.format and source.format.components[0].bits > 8
    is_odd = source.width % 2 or source.height % 2
    # H.264 and HEVC have no odd sizes if the colour is at half the resolution.
    sampling = "yuv444p" if is_odd and codec in ("libx264", "libx265") else "yuv420p"
    if is_deep and muxer in _HOLD_HEVC:  # few players take H.264 of 10 bits
        return Encoding(muxer, "libx265", f"{sampling}10le")
    return Encoding(muxer, codec, sampling)


class Encoder:
    """The copy's video stream. It takes its size and colours from the first frame."""

    def __init__(self, output: Any, encoding: Encoding, recording: Recording) -> None:
        self._recording, self._converter = recording, VideoReformatter()
        source, options = recording.stream, _CODEC_OPTIONS[encoding.codec]
        self._stream = output.add_stream(encoding.codec, source.guessed_rate, dict(options))
        self._codec = codec = self._stream.codec_context
        codec.pix_fmt, codec.thread_count = encoding.pixel_format, _THREADS
        self._stream.time_base = codec.time_base = self._tick = _tick(recording, encoding.codec)
        if source.sample_aspect_ratio:
            codec.sample_aspect_ratio = source.sample_aspect_ratio
        if encoding.codec == "libx265" and encoding.muxer in ("mp4", "mov"):
            codec.codec_tag = "hvc1"  # Apple's players take no other
        self._start, self._last_stamp = 0.0, -np.inf
        self._durations: dict[int, int] = {}
        self.frames = 0
        """How many it has been given."""

    def bare_copy(self, frame: Any) -> tuple[Any, list[NDArray[Any]]]:
        """A decoded frame's picture for `encode`, and its Y, U and V planes, to be changed.

        The decoder still needs its own frame, and that may also carry data of any kind.
        """
        if not self.frames:
            self._set_up(frame)
        codec = self._codec
        converted = self._converter.reformat(
            frame,
            codec.width,
            codec.height,
            codec.pix_fmt,
            dst_colorspace="ITU601" if _is_rgb(frame) else None,
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        picture: Any = av.VideoFrame(codec.width, codec.height, codec.pix_fmt)
        picture.duration = round(frame.duration * self._recording.tick / self._tick)
        planes = _planes(picture)
        for plane, values in zip(planes, _planes(converted), strict=True):
            plane[:] = values
        return picture, planes

    def encode(self, picture: Any, time: float) -> Iterator[Any]:
        """The packets that are ready. `time` is in seconds from the first frame."""
        stamp = int(max(round((self._start + time) / self._tick), self._last_stamp + 1))
        picture.pts, picture.time_base, self._last_stamp = stamp, self._tick, stamp
        self._durations[stamp] = picture.duration
        self.frames += 1
        return self._packets(picture)

    def finish(self) -> Iterator[Any]:
        return self._packets(None)

    def _packets(self, picture: Any) -> Iterator[Any]:
        for packet in self._stream.encode(picture):
            packet.duration = self._durations.pop(packet.pts, 0)  # or a last, long frame is cut
            yield packet

    def _set_up(self, frame: Any) -> None:
        codec, recording = self._codec, self._recording
        codec.width, codec.height, codec.color_range = frame.width, frame.height, ColorRange.MPEG
        codec.colorspace = _BT601 if _is_rgb(frame) else frame.colorspace
        codec.color_primaries, codec.color_trc = frame.color_primaries, frame.color_trc
        if (matrix := display_matrix(frame)) is not None:
            self._stream.set_display_matrix(matrix.ravel().tolist())
        # The sound keeps its own times, so the first frame must too. AVI's frames have none.
        start = recording.stream.start_time if recording.format == "avi" else frame.pts
        self._start = (start or 0) * recording.tick


def _tick(recording: Recording, codec: str) -> Fraction:
    """The unit of the copy's stamps: the recording's, unless the codec must count in frames."""
    tick = recording.stream.time_base
    if codec == "mpeg2video" or (codec == "mpeg4" and tick.denominator > _MPEG4_TICKS):
        return Fraction(recording.stated_step).limit_denominator(_MPEG4_TICKS)
    return Fraction(tick.numerator, tick.denominator)


def _is_rgb(frame: Any) -> bool:
    return bool(frame.format.is_rgb or frame.format.has_palette or frame.colorspace == _RGB)


def _planes(frame: Any) -> list[NDArray[Any]]:
    """Views of a planar frame's values, without the padding at the rows' ends."""
    kind = np.dtype("<u2" if frame.format.components[0].bits > 8 else "u1")
    return [
        np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
