"""Finding the damage in a stream of packets, before any of them is decoded."""

from collections.abc import Iterator
from typing import Any

from pifa.readers.video.demuxing import End, Loss, demux
from pifa.readers.video.framing import Framing, framing_of
from pifa.readers.video.opening import Recording

# A packet this many frames after the last follows a pause or a gap. It is well above the rounding
# of time stamps, and below the 2 that one lost frame makes.
JUMP_FRAMES = 1.5
_MOST_HELD_BYTES = 2**20  # more than any block of several packets has
_JPEG_END = b"\xff\xd9"
# Runs of zeros that no healthy picture holds, and that a bad sector leaves. H.264 and HEVC never
# write three in a row. VP8 and VP9 may write short runs.
_ZERO_RUNS = {"h264": bytes(512), "hevc": bytes(512), "vp8": bytes(4096), "vp9": bytes(4096)}
_ZEROED_EDGE = bytes(8)  # at a packet's start or end


class PacketReader:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._framing = recording, None
        if recording.file:
            self._framing = framing_of(recording.file, recording.format, recording.is_compressed)
        self._position: int | None = None  # of the latest block
        self._stamp: int | None = 0  # of that block's first packet

    @property
    def share(self) -> float:
        """How much of the file has been read."""
        return min((self._position or 0) / self._framing.size, 1.0) if self._framing else 0.0

    def __iter__(self) -> Iterator[Any]:
        """PyAV's packets, with each `Loss` in its place, and then the `End`."""
        if self._framing:
            yield from self._framed(self._framing)
        else:
            yield from map(self._checked, demux(self._recording))
            yield End(None)

    def _framed(self, framing: Framing) -> Iterator[Any]:
        """Damage may begin within the last packets before a break in the framing. So those of a
        block are held back until the next block is known to follow it.
        """
        held: list[Any] = []
        held_bytes, has_wrong_stamps = 0, False
        for packet in demux(self._recording):
            if isinstance(packet, Loss):
                held.append(packet)
                continue
            checked = self._checked(packet)
            if isinstance(checked, Loss):
                _mark_zeroed_end(held)
            if (packet.pos or 0) > (self._position or 0):
                loss = self._loss_before(packet, framing)
                yield from [loss] if loss else held
                held, held_bytes, self._position, self._stamp = [], 0, packet.pos, packet.dts
                # Ogg stamps only the end of a page, and FFmpeg counts on from the page before.
                has_wrong_stamps = loss is not None and self._recording.format == "ogg"
            elif held_bytes > _MOST_HELD_BYTES:  # the positions are unknown, or out of order
                yield from held
                held, held_bytes = [], 0
            if not has_wrong_stamps:
                held.append(checked)
                held_bytes += packet.size
        is_whole = self._ends_whole(framing)
        if is_whole is False:
            _mark_zeroed_end(held)
        yield from held
        yield End(is_whole)

    def _loss_before(self, packet: Any, framing: Framing) -> Loss | None:
        if not framing.is_strict and self._follows_at_once(packet):
            return None  # odd framing does no harm while the stamps show that nothing is missing
        if self._position is not None:
            return None if framing.is_whole(self._position, packet.pos) else Loss()
        first_indexed = next(iter(self._recording.avi_index), packet.pos)
        is_whole = framing.begins_whole(packet.pos) and packet.pos == first_indexed
        return None if is_whole else Loss(is_at_start=True)

    def _follows_at_once(self, packet: Any) -> bool:
        if self._stamp is None or packet.dts is None or not self._recording.stamps_outlast_gaps:
            return False
        seconds = (packet.dts - self._stamp) * self._recording.tick
        return bool(0 <= seconds < JUMP_FRAMES * self._recording.stated_step)

    def _ends_whole(self, framing: Framing) -> bool | None:
        if self._position is None:
            return None
        is_last_indexed = self._position == next(reversed(self._recording.avi_index), None)
        return is_last_indexed or framing.ends_whole(self._position)

    def _checked(self, packet: Any) -> Any:
        """The packet, or a `Loss` if it shows damage, which its decoder might not report."""
        if isinstance(packet, Loss):
            return packet
        is_corrupt = packet.is_corrupt
        if is_corrupt and self._framing:
            is_corrupt = not self._framing.is_join(packet.pos or self._position or 0)
        return Loss(packet=packet) if is_corrupt or _is_zeroed(packet, self._recording) else packet


def _is_zeroed(packet: Any, recording: Recording) -> bool:
    codec = recording.stream.codec_context.name
    if codec == "mjpeg":  # some cameras pad a JPEG, but only after its end marker
        return _ends_in_zeros(packet) and _JPEG_END not in bytes(packet)
    # MPEG's containers allow stuffing between the parts of a picture.
    if codec in _ZERO_RUNS and recording.format not in ("mpeg", "mpegts"):
        content = bytes(packet)
        return content.startswith(_ZEROED_EDGE) or _ZERO_RUNS[codec] in content.rstrip(b"\0")
    return False


def _mark_zeroed_end(held: list[Any]) -> None:
    """Zeros that begin within the last packet before damage would pass for part of a picture."""
    if held and not isinstance(held[-1], Loss) and _ends_in_zeros(held[-1]):
        held[-1] = Loss(packet=held[-1])


def _ends_in_zeros(packet: Any) -> bool:
    return memoryview(packet)[-len(_ZEROED_EDGE) :] == _ZEROED_EDGE
