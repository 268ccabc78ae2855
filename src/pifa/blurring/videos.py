"""A copy of a video, in its own kind of container.

The file is read twice: to find the heads, and then to hide them. That is done in the frames as they
are stored, so the rotation, the pixels' shape and HDR need only be stated again. The copy has the
main video stream and the sound. No other stream, and no tag, comes along.
"""

import heapq
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from pifa.arrays import Floats
from pifa.blurring.covers import cover
from pifa.blurring.encoding import Encoder, encoding_for
from pifa.blurring.heads import Heads
from pifa.blurring.settings import Style
from pifa.blurring.sound import SoundCopy, sound_packets, sound_streams
from pifa.errors import UnwritableError, VideoError, blaming
from pifa.readers.video import UNREADABLE, decoded_frames, read_recording
from pifa.readers.video.display import stored_boxes
from pifa.readers.video.opening import Recording, open_recording
from pifa.storage.files import writing

_DECODER_THREADS = 1  # decoding is little of the work
_SEARCH_SHARE = 0.6  # roughly, of the whole work
_BLACK_LUMA, _NO_CHROMA = 16, 128  # at 8 bits


def blur_video_file(
    file: IO[bytes], name: str, target: Path, heads: Heads, style: Style
) -> Iterator[float]:
    """Write the copy, and tell the share that is done after each frame."""
    with (
        blaming(name, VideoError, UNREADABLE),
        open_recording(file, name, _DECODER_THREADS) as recording,
        open_recording(file, name, _DECODER_THREADS) as for_sound,
    ):
        # What cannot be copied is refused before the long search.
        encoding, sounds = encoding_for(recording), sound_streams(for_sound)
        for frame in read_recording(file, name, _DECODER_THREADS):
            heads.add(frame.pixels, frame.time)
            yield _SEARCH_SHARE * frame.share
        with (
            blaming(name, VideoError, "its copy cannot be made"),
            writing("its copy", UnwritableError),
            av.open(f"file:{target}", "w", encoding.muxer, encoding.muxer_options) as output,
        ):
            encoder = Encoder(output, encoding, recording)
            copies = {sound.index: SoundCopy(output, sound) for sound in sounds}
            pictures = _hidden_packets(recording, encoder, heads.boxes(), style)
            # `merge` asks for a picture first, which sets the encoder up before anything is muxed.
            for packet in heapq.merge(pictures, sound_packets(sounds, copies), key=_seconds):
                output.mux(packet)
                if packet.stream.type == "video":
                    yield _SEARCH_SHARE + (1 - _SEARCH_SHARE) * encoder.frames / heads.pictures


def _hidden_packets(
    recording: Recording, encoder: Encoder, boxes: list[Floats], style: Style
) -> Iterator[Any]:
    for (frame, place, _), shown_boxes in zip(decoded_frames(recording), boxes, strict=True):
        picture, planes = encoder.bare_copy(frame)
        scale = 2 ** (picture.format.components[0].bits - 8)
        blacks = scale * np.array([_BLACK_LUMA, _NO_CHROMA, _NO_CHROMA])
        for plane, black in zip(planes, blacks, strict=True):
            cover(plane, stored_boxes(shown_boxes, frame), style, black)
        yield from encoder.encode(picture, place.time)
    yield from encoder.finish()


def _seconds(packet: Any) -> float:
    return float((packet.dts or packet.pts or 0) * packet.time_base)
