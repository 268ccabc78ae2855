"""From packets to the frames that can be trusted.

Most frames are predicted from earlier ones. After damage a decoder goes on, but with smeared or
stale pictures, in which faces would be found in the wrong places. So all frames are left out until
the next key frame.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import av

from pifa.readers.video.demuxing import End, Loss
from pifa.readers.video.opening import Recording

# A decoder holds back fewer packets than this, for its threads and for reordering.
_MOST_HELD = 64


class Decoded(NamedTuple):
    frame: Any
    """PyAV's."""
    after_damage: bool
    """Whether frames may be missing just before this one."""
    left_out: int
    """How many packets that belong just before this frame gave none."""
    was_held_back: bool = False
    """Whether it was still in the decoder when the damage came."""


class _Sent(NamedTuple):
    number: int
    """Its place among the packets."""
    stamp: int | None


class Decoder:
    def __init__(self, recording: Recording) -> None:
        self._codec = recording.stream.codec_context
        self._has_frame_for_each_packet = recording.format == "mov"
        self._count = 0
        self._awaited: list[int] = []  # the stamps of the packets that have given no frame yet
        self._keys: deque[_Sent] = deque(maxlen=_MOST_HELD)
        self._skips_packets = False  # until a key packet comes
        self._skips_frames = False  # until a key frame comes
        self._keys_before_damage: set[int | None] = set()
        self.after_damage = False
        """Whether there was damage since the last good frame."""

    def decode(self, packets: Iterable[Any]) -> Iterator[Decoded | Loss | End]:
        """The good frames, in the order of showing. Each `Loss` and the `End` are passed on."""
        for packet in packets:
            if isinstance(packet, End):
                yield packet
                yield from self._last_frames(may_have_gaps=packet.is_whole is False)
                # PyAV hides an error that comes among the last frames, so see if they all came.
                # One packet may be left over from the second field of an interlaced frame.
                self.after_damage |= self._has_frame_for_each_packet and len(self._awaited) > 1
                return
            if isinstance(packet, Loss):
                yield packet
                yield from self._restart()
                self._await(packet.packet)
                continue
            self._count += 1
            self._await(packet)
            if packet.is_keyframe:
                self._keys.append(_Sent(self._count, packet.pts))
                self._skips_packets = False
            if not self._skips_packets:
                yield from self._good_frames(packet)

    def _await(self, packet: Any) -> None:
        if packet is not None and packet.pts is not None and not packet.is_discard:
            self._awaited.append(packet.pts)

    def _last_frames(self, may_have_gaps: bool) -> Iterator[Decoded]:
        """Those that the decoder still holds. The frames between them may have been lost."""
        if self._skips_packets:
            return
        for decoded in self._good_frames(None):
            yield decoded._replace(was_held_back=may_have_gaps)

    def _restart(self) -> Iterator[Decoded]:
        """Empty the decoder, and have it wait for a key packet."""
        yield from self._last_frames(may_have_gaps=True)
        self._codec.flush_buffers()
        self._skips_packets = self.after_damage = True
        self._keys_before_damage.clear()

    def _good_frames(self, packet: Any) -> Iterator[Decoded]:
        """Those that this packet brings out. None brings out all the rest."""
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            # A capture may begin between two key frames, with packets that cannot be decoded.
            if self._keys:
                self._note_error()
            return
        for frame in frames:
            if frame.is_corrupt:
                self._skips_frames = self.after_damage = True
            elif frame.key_frame and frame.pts not in self._keys_before_damage:
                self._skips_frames = False
            if not self._skips_frames:
                yield Decoded(frame, self.after_damage, self._count_left_out(frame.pts))
                self.after_damage = False

    def _note_error(self) -> None:
        self._skips_frames = self.after_damage = True
        # A key frame from before the damage may still be in the decoder, and ends no skipping.
        # Each further thread delays the error by one packet.
        damaged = self._count - max(self._codec.thread_count - 1, 0)
        self._keys_before_damage = {key.stamp for key in self._keys if key.number <= damaged}
        self._keys_before_damage.discard(None)

    def _count_left_out(self, stamp: int | None) -> int:
        if stamp is None:
            return 0
        count = sum(awaited < stamp for awaited in self._awaited)
        self._awaited = [awaited for awaited in self._awaited if awaited > stamp][-_MOST_HELD:]
        return count
