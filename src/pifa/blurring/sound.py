"""A video's sound, copied packet by packet, so that it loses nothing."""

from collections.abc import Iterator
from typing import Any

from pifa.errors import VideoError
from pifa.readers.video.opening import Recording

_SPLICE = 0.25  # seconds. A stamp that goes back by more is a new clock, and not a slip


class SoundCopy:
    """One of the copy's sound streams."""

    def __init__(self, output: Any, original: Any) -> None:
        self._stream = output.add_stream_from_template(original, opaque=True)  # needs no encoder
        self._stream.disposition = original.disposition
        if original.language:
            self._stream.metadata["language"] = original.language
        self._offset, self._end = 0, 0
        self._last: int | None = None

    def adopt(self, packet: Any) -> Any:
        """A muxer takes only stamps that rise. After a splice they go on, as the frames' do."""
        stamp = self._end if packet.dts is None else packet.dts + self._offset
        if self._last is not None and stamp <= self._last:
            if (self._last - stamp) * packet.time_base > _SPLICE:
                self._offset += self._end - stamp
                stamp = self._end
            stamp = max(stamp, self._last + 1)
        packet.pts = packet.dts = self._last = stamp
        packet.stream, self._end = self._stream, stamp + (packet.duration or 0)
        return packet


def sound_streams(recording: Recording) -> list[Any]:
    """Those that FFmpeg knows. A phone may add a track of spatial sound to the ordinary one."""
    streams = recording.container.streams.audio
    known = [sound for sound in streams if sound.codec_context and sound.codec_context.sample_rate]
    if streams and not known:
        raise VideoError(f"{recording.name}: its sound is in a format that FFmpeg cannot copy")
    return known


def sound_packets(originals: list[Any], copies: dict[int, SoundCopy]) -> Iterator[Any]:
    """For the output. `copies` go by the index of their original."""
    for packet in originals[0].container.demux(originals) if originals else ():
        if packet.size:
            yield copies[packet.stream.index].adopt(packet)
