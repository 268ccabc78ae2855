"""A video stream's packets, with a mark wherever some are lost."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import av

from pifa.readers.video.framing import Framing, framing_of
from pifa.readers.video.opening import Recording

# A packet this many frames after the last follows a pause or a gap. It is well above the rounding
# of time stamps, and below the 2 that one lost frame makes.
JUMP_FRAMES = 1.5
_RETRIES = 100  # a demuxer that finds its way again does so within a few tries
_CAMERA_POLL, _CAMERA_PATIENCE = 0.002, 10.0  # seconds
_JPEG_END = b"\xff\xd9"
# Runs of zeros that no healthy picture holds, and that a bad sector leaves. H.264 and HEVC never
# write three in a row. VP8 and VP9 may write short runs.
_ZERO_RUNS = {"h264": bytes(512), "hevc": bytes(512), "vp8": bytes(4096), "vp9": bytes(4096)}


class Loss(NamedTuple):
    """Bytes of the stream are lost at this place."""

    later_stamps_hold: bool = True
    """False where the stamps are only a count of the packets that were found."""
    is_at_start: bool = False
    packet: Any = None
    """The damaged packet, if it is still there."""


class End(NamedTuple):
    """The last thing that a stream gives."""

    is_whole: bool | None
    """Whether the container ends as it should, if that can be known."""


class PacketReader:
    def __init__(self, recording: Recording) -> None:
        self._recording, file = recording, recording.file
        self._framing = (
            framing_of(file, recording.format, recording.is_compressed) if file else None
        )
        self._avi_stamps = _avi_stamps(recording)
        # FFmpeg stamps the packets of these containers by counting them.
        is_counted = recording.format in ("avi", "mxf") and not self._avi_stamps
        self._stamps_hold = recording.has_stamps and not is_counted
        self._position: int | None = None  # of the latest block
        self._stamp: int | None = 0  # of its first packet

    @property
    def share(self) -> float:
        """How much of the file has been read."""
        return min((self._position or 0) / self._framing.size, 1.0) if self._framing else 0.0

    def __iter__(self) -> Iterator[Any]:
        """PyAV's packets, with each `Loss` in its place, and then the `End`."""
        if not self._framing:
            yield from map(self._checked, self._demuxed())
            yield End(None)
            return
        # Damage may begin within the last packets before a break in the framing. So those of a
        # block are held back until the next block is known to follow it.
        held: list[Any] = []
        is_stale = False
        for packet in self._demuxed():
            checked = self._checked(packet)
            if isinstance(checked, Loss):
                self._mark_zeroed_end(held)
            if not isinstance(packet, Loss) and (packet.pos or 0) > (self._position or 0):
                loss = self._loss_before(packet, self._framing)
                yield from [loss] if loss else held
                held, self._position, self._stamp = [], packet.pos, packet.dts
                # Ogg stamps only the end of a page, and FFmpeg counts on from the page before.
                is_stale = loss is not None and self._recording.format == "ogg"
            if not is_stale:
                held.append(checked)
        is_whole = self._ends_whole(self._framing)
        if is_whole is False:
            self._mark_zeroed_end(held)
        yield from held
        yield End(is_whole)

    def _ends_whole(self, framing: Framing) -> bool | None:
        if self._position is None:
            return None
        is_last_indexed = self._position == next(reversed(self._avi_stamps), None)
        return is_last_indexed or framing.ends_whole(self._position)

    def _mark_zeroed_end(self, held: list[Any]) -> None:
        """Zeros that begin within the last packet before damage pass for a picture when decoded."""
        if held and _ends_in_zeros(held[-1]):
            held[-1] = Loss(self._stamps_hold, packet=held[-1])

    def _loss_before(self, packet: Any, framing: Framing) -> Loss | None:
        if not framing.is_strict and self._follows_at_once(packet):
            return None  # odd framing does no harm while the stamps show that nothing is missing
        if self._position is not None:
            return None if framing.is_whole(self._position, packet.pos) else Loss(self._stamps_hold)
        first_indexed = next(iter(self._avi_stamps), packet.pos)
        is_whole = framing.begins_whole(packet.pos) and packet.pos == first_indexed
        return None if is_whole else Loss(self._stamps_hold, is_at_start=True)

    def _follows_at_once(self, packet: Any) -> bool:
        if self._stamp is None or packet.dts is None or not self._stamps_hold:
            return False
        seconds = (packet.dts - self._stamp) * self._recording.tick
        return bool(0 <= seconds < JUMP_FRAMES * self._recording.stated_step)

    def _checked(self, packet: Any) -> Any:
        """The packet, or a `Loss` if it shows damage. Its decoder might not report that."""
        if isinstance(packet, Loss):
            return packet
        is_damaged = self._is_corrupt(packet) or self._is_zeroed(packet)
        return Loss(self._stamps_hold, packet=packet) if is_damaged else packet

    def _is_corrupt(self, packet: Any) -> bool:
        if not (packet.is_corrupt and self._framing):
            return bool(packet.is_corrupt)
        return not self._framing.is_join(packet.pos or self._position or 0)

    def _is_zeroed(self, packet: Any) -> bool:
        codec = self._recording.stream.codec_context.name
        if codec == "mjpeg":  # some cameras pad a JPEG, but only after its end marker
            return _ends_in_zeros(packet) and _JPEG_END not in bytes(packet)
        # MPEG's own containers allow stuffing between the parts of a picture.
        if codec in _ZERO_RUNS and self._recording.format not in ("mpeg", "mpegts"):
            content = bytes(packet)
            return content.startswith(bytes(16)) or _ZERO_RUNS[codec] in content.rstrip(b"\0")
        return False

    def _demuxed(self) -> Iterator[Any]:
        """PyAV's demuxing ends at any error, so it is begun again from where it stopped."""
        container, stream = self._recording.container, self._recording.stream
        failures, waited = 0, 0.0
        while failures < _RETRIES and waited < _CAMERA_PATIENCE:
            try:
                for packet in container.demux(stream):
                    failures, waited = 0, 0.0
                    if packet.size:
                        if self._avi_stamps:
                            packet.dts = self._avi_stamps.get(packet.pos, packet.dts)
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
                yield Loss(self._stamps_hold)
        yield Loss()


def _ends_in_zeros(packet: Any) -> bool:
    return not isinstance(packet, Loss) and memoryview(packet)[-8:] == bytes(8)


def _avi_stamps(recording: Recording) -> dict[int, int]:
    """By a packet's position, its stamp in the index, if this is an AVI with a whole index.

    FFmpeg stamps an AVI's packets by counting them, which goes wrong after a gap.
    """
    if recording.format != "avi":
        return {}
    index, chunk_header = recording.stream.index_entries, 8
    if not len(index) or index[len(index) - 1].timestamp + 1 < recording.stream.frames:
        return {}
    return {entry.pos + chunk_header: entry.timestamp for entry in index}
