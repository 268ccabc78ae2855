"""Whether a container's bytes are whole between two packets.

FFmpeg steps over a damaged stretch and tells only its log, which PyAV shares between all threads
and advises against reading. To the caller, the lost frames look just like a pause in a screen
recording. But each container is a chain of blocks that state their sizes: a pause leaves the chain
whole, and damage breaks it.
"""

import io
import itertools
import struct
import zlib
from typing import IO

AVI_CHUNK_HEADER = 8  # bytes: a name and a size
_MOST_PADDING = 2352  # zeros after the last block, up to a CD's sector


class Framing:
    """A chain of blocks. Positions are those that FFmpeg gives as a packet's `pos`."""

    is_strict = True
    """Whether a break is proof of damage. Some writers of the other containers bend the rules."""
    header_bytes = 0
    """How far a packet's position lies behind the start of its block."""
    first_block: int | None = None
    """Where the chain begins, if a file cannot begin in mid-stream."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, io.SEEK_END)

    def begins_whole(self, end: int) -> bool:
        """Whether the blocks lead to the first packet that was found."""
        return self.first_block is None or self._leads(self.first_block, end - self.header_bytes)

    def is_whole(self, start: int, end: int) -> bool:
        """Whether the blocks lead from the packet at `start` to the one at `end`."""
        return self._leads(start - self.header_bytes, end - self.header_bytes)

    def ends_whole(self, start: int) -> bool | None:
        """Whether the blocks lead from the last packet to the file's end. None is "not known"."""
        reached = self._follow(start - self.header_bytes, self.size)
        rest = self.size - reached
        return 0 <= rest <= _MOST_PADDING and not any(self._read(reached, rest))

    def is_join(self, start: int) -> bool:
        """Whether a packet that FFmpeg calls corrupt only comes before the seam of two files."""
        return False

    def _leads(self, start: int, end: int) -> bool:
        return self._follow(start, end) == end

    def _follow(self, position: int, end: int) -> int:
        """Where the chain reaches or passes `end`, or breaks."""
        while position < end and (size := self._block_size(position)):
            position += size
        return position

    def _block_size(self, position: int) -> int:
        """The size of the block that begins here, or 0 if none does."""
        raise NotImplementedError

    def _read(self, position: int, count: int) -> bytes:
        """Past the file's end, the bytes are zeros."""
        self._file.seek(min(max(position, 0), self.size))
        return self._file.read(count).ljust(count, b"\0")


class _Unchecked(Framing):
    """Only the decoder can find damage here."""

    def is_whole(self, start: int, end: int) -> bool:
        return True

    def ends_whole(self, start: int) -> bool | None:
        return None


class _Compressed(_Unchecked):
    """In bare streams and rare containers, only a sector of zeros is looked for."""

    _SECTOR = bytes(4096)
    _MOST_BYTES = 2**26  # bounds the memory

    def is_whole(self, start: int, end: int) -> bool:
        return self._SECTOR not in self._read(start, min(end - start, self._MOST_BYTES))


class _Mxf(Framing):
    """Each block is a key, a size and a value."""

    _KEY, _KEY_START = 16, b"\x06\x0e\x2b\x34"

    def is_whole(self, start: int, end: int) -> bool:
        # Where one block holds all the frames, their positions are not those of blocks.
        return not self._block_size(end) or super().is_whole(start, end)

    def ends_whole(self, start: int) -> None:
        return None

    def _block_size(self, position: int) -> int:
        header = self._read(position, self._KEY + 9)
        # A size from 128 on is given by the count of its bytes, and then by those.
        size, more = header[self._KEY], 0
        if size >= 128:
            more = size - 128
            size = int.from_bytes(header[self._KEY + 1 :][:more])
        return self._KEY + 1 + more + size if header.startswith(self._KEY_START) else 0


class _Flv(Framing):
    """Each tag has a header with its type and size, and a trailer that repeats the size."""

    is_strict, first_block = False, 13
    _HEADER, _TRAILER = 11, 4
    _TYPES = bytes([8, 9, 18])  # sound, video and metadata

    def _block_size(self, position: int) -> int:
        size = self._HEADER + int.from_bytes(self._read(position + 1, 3))
        if position + size + self._TRAILER > self.size:  # it is cut short, if it is a tag
            return size + self._TRAILER if self._read(position, 1) in self._TYPES else 0
        repeated = int.from_bytes(self._read(position + size, self._TRAILER))
        # Some writers leave the header out of the size that they repeat after a tag.
        return size + self._TRAILER if repeated and repeated in (size, size - self._HEADER) else 0


class _Ogg(Framing):
    """FFmpeg drops a page whose checksum is wrong, so such a page breaks the chain too."""

    first_block = 0
    _HEADER = 27  # its last byte counts the segments, whose sizes follow
    _CHECKSUM = slice(22, 26)
    # Ogg's CRC is zlib's with the bits in the other order, and not inverted at either end.
    _REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
    _INVERTED = 0xFFFFFFFF

    def _block_size(self, position: int) -> int:
        header = self._read(position, self._HEADER)
        segments = self._read(position + self._HEADER, header[-1])
        page = self._read(position, self._HEADER + len(segments) + sum(segments))
        bits = bytearray(page.translate(self._REVERSED_BITS))
        stated, bits[self._CHECKSUM] = int.from_bytes(bits[self._CHECKSUM]), bytes(4)
        is_intact = zlib.crc32(bits, self._INVERTED) ^ self._INVERTED == stated
        is_cut = position + len(page) > self.size
        return len(page) if header.startswith(b"OggS") and (is_intact or is_cut) else 0


class _ProgramStream(Framing):
    """MPEG and VOB. Each block begins with the bytes 0, 0, 1 and a code for its kind."""

    is_strict = False
    _END, _PACK = 0xB9, 0xBA  # the codes above these begin packets that state their size
    _MPEG_1_PACK, _MPEG_2_PACK = 12, 14  # bytes
    _VIDEO_CD_PADDING = bytes(20) + b"\0\0\1"

    def _block_size(self, position: int) -> int:
        header = self._read(position, len(self._VIDEO_CD_PADDING))
        if header == self._VIDEO_CD_PADDING:
            return len(header) - 3
        code = header[3]
        if not header.startswith(b"\0\0\1") or code < self._END:
            return 0
        if code == self._PACK:
            is_mpeg_2 = header[4] >> 6 == 1
            stuffing = header[13] & 0b111
            return self._MPEG_2_PACK + stuffing if is_mpeg_2 else self._MPEG_1_PACK
        return 4 if code == self._END else 6 + int.from_bytes(header[4:6])


class _TransportStream(Framing):
    """Its packets have one size: 188 bytes, with a time code before or a checksum behind."""

    is_strict = False
    _SYNC = b"G"
    _KINDS = (188, 0), (192, 4), (204, 0)  # a packet's size, and where its sync byte is
    _START_BIT, _STREAM_BITS, _PAYLOAD_BIT, _COUNT_BITS = 0x400000, 0x1FFF00, 0x10, 0xF
    _JOIN_REACH = 2**21  # bytes: FFmpeg marks one of the last two pictures before the seam

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._kind: tuple[int, int] | None = None

    def _block_size(self, position: int) -> int:
        self._kind = self._kind or next(
            (kind for kind in self._KINDS if self._has_packets(position, *kind, count=4)), None
        )
        size, sync = self._kind or self._KINDS[0]
        return size if self._has_packets(position, size, sync, count=1) else 0

    def is_join(self, start: int) -> bool:
        """A stream's packets count from 0 to 15. At a seam, a new picture starts the count anew."""
        size, sync = self._kind or self._KINDS[0]
        content = self._read(start, min(self._JOIN_REACH, self.size - start))
        headers = [int.from_bytes(content[at : at + 4]) for at in range(sync, len(content), size)]
        wanted = self._STREAM_BITS | self._PAYLOAD_BIT
        ours = [header for header in headers if header & wanted == headers[0] & wanted]
        for earlier, later in itertools.pairwise(ours):
            if (later - earlier) & self._COUNT_BITS != 1:
                return bool(later & self._START_BIT) and later & self._COUNT_BITS == 0
        return False

    def _has_packets(self, position: int, size: int, sync: int, count: int) -> bool:
        return self._read(position, size * count)[sync::size] == self._SYNC * count


class _Asf(Framing):
    """WMV. A header is followed by the data, whose packets have one size, and then by indexes."""

    _FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
    _FLAGS_AND_PACKET_SIZE = struct.Struct("<88xII")
    _OBJECT_SIZE = struct.Struct("<16xQ")
    _DATA_HEADER = 50
    _LIVE = 1  # the flag of a file whose sizes are not stated
    _USUAL_START = b"\x82\0\0"  # of a packet: empty data for correcting errors
    _SEARCHED = 2**24  # bytes of the header

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        (data,) = self._unpack(self._OBJECT_SIZE, 0)
        (data_size,) = self._unpack(self._OBJECT_SIZE, data)
        properties = self._read(0, min(data, self._SEARCHED)).find(self._FILE_PROPERTIES)
        flags, self._packet_size = self._unpack(self._FLAGS_AND_PACKET_SIZE, properties)
        self._data_end = None if flags & self._LIVE else data + data_size
        self.first_block = data + self._DATA_HEADER
        self.is_strict = self._read(self.first_block, 3) == self._USUAL_START

    def ends_whole(self, start: int) -> bool | None:
        if self._data_end is None:
            return None
        return self._data_end <= self.size and self._leads(start, self._data_end)

    def _block_size(self, position: int) -> int:
        start = self._read(position, 8)
        is_packet = start.startswith(self._USUAL_START) if self.is_strict else any(start)
        return self._packet_size if is_packet else 0

    def _unpack(self, fields: struct.Struct, position: int) -> tuple[int, ...]:
        return fields.unpack(self._read(position, fields.size))


class _Avi(Framing):
    """Each chunk has a name and a size, and is padded to an even length."""

    is_strict, header_bytes = False, AVI_CHUNK_HEADER

    def _block_size(self, position: int) -> int:
        name, size = struct.unpack("<4sI", self._read(position, AVI_CHUNK_HEADER))
        if name in (b"RIFF", b"LIST"):
            return AVI_CHUNK_HEADER + 4  # the list's name follows, and the chain goes on inside
        is_chunk = name.replace(b" ", b"").isalnum()
        return AVI_CHUNK_HEADER + size + size % 2 if is_chunk else 0


class _Mp4(_Unchecked):
    """Its index lists every frame, so none can vanish, except with the end of the file."""

    def ends_whole(self, start: int) -> bool:
        position, name, has_fragments = 0, b"", False
        while position < self.size:
            size, name, long_size = struct.unpack(">I4sQ", self._read(position, 16))
            if not name.isalnum() or (size == 1 and not long_size):
                break
            has_fragments |= name == b"moof"
            # A size of 0 means "to the end", and one of 1 that a longer one follows the name.
            position += {0: self.size - position, 1: long_size}.get(size, size)
        # Some cameras put notes behind the last box.
        return position == self.size or not (has_fragments or name == b"mdat")


class _Matroska(Framing):
    """WebM too. A packet's position does not show where its block begins, so the chain is followed
    from the start of the file.
    """

    _SEGMENT, _CLUSTER, _BLOCK_GROUP = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75", b"\xa0"
    _LONGEST_ID, _LONGEST_SIZE = 4, 8
    _SEARCHED = 2**24  # bytes, back from a packet for the start of its cluster

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._position = 0
        self._content = 0  # where the content of the last element begins
        self._segment_end = 0  # if it is stated
        self._promised = 0  # the furthest end that an element has stated

    def begins_whole(self, end: int) -> bool:
        return self._reach(end)

    def is_whole(self, start: int, end: int) -> bool:
        return self._reach(end)

    def ends_whole(self, start: int) -> bool:
        self._advance(self._segment_end or self.size)
        return self._promised <= self._position == (self._segment_end or self.size) <= self.size

    def _reach(self, packet: int) -> bool:
        """Whether the chain leads on to this packet. If not, take it up at the packet's cluster."""
        self._advance(packet)
        if self._content == packet:
            return True
        window = max(packet - self._SEARCHED, 0)
        cluster = self._read(window, packet - window).rfind(self._CLUSTER)
        self._position, self._promised, self._segment_end = window + max(cluster, 0), 0, 0
        self._advance(packet)
        return False

    def _advance(self, end: int) -> None:
        while self._position < min(end, self.size):
            header = self._read(self._position, self._LONGEST_ID + self._LONGEST_SIZE)
            # The id and the size each state their length in bytes by their leading zero bits.
            id_length = 9 - header[0].bit_length()
            size_length = 9 - header[id_length].bit_length()
            if id_length > self._LONGEST_ID or size_length > self._LONGEST_SIZE:
                return
            name = header[:id_length]
            not_stated = 2 ** (7 * size_length) - 1  # as browsers write, while they record
            size = int.from_bytes(header[id_length : id_length + size_length]) & not_stated
            self._content = self._position + id_length + size_length
            if size != not_stated:
                self._promised = max(self._promised, self._content + size)
                self._segment_end = self._promised if name == self._SEGMENT else self._segment_end
            is_parent = name in (self._SEGMENT, self._CLUSTER, self._BLOCK_GROUP)
            self._position = self._content if is_parent else self._content + size


_BY_FORMAT: dict[str, type[Framing]] = {
    "asf": _Asf,
    "avi": _Avi,
    "flv": _Flv,
    "matroska": _Matroska,
    "mov": _Mp4,
    "mpeg": _ProgramStream,
    "mpegts": _TransportStream,
    "mxf": _Mxf,
    "ogg": _Ogg,
}


def framing_of(file: IO[bytes], format: str, is_compressed: bool) -> Framing:
    """`is_compressed` is false if any stream is raw, as silence and black are then zeros."""
    if is_compressed and format in ("h264", "hevc", "ivf", "nut", "rm"):
        return _Compressed(file)
    return _BY_FORMAT.get(format, _Unchecked)(file)
