"""A decoded frame as a player shows it: in 8-bit RGB, with square pixels, and upright."""

from contextlib import suppress
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from pifa.arrays import Floats, Pixels
from pifa.readers.images.arrays import to_bytes, white_level
from pifa.readers.video.opening import Recording, open_recording

_PQ, _HLG = 16, 18  # the numbers of the HDR transfer functions, in ITU-T H.273
_MOST_STRETCH = 4  # a pixel's stated aspect ratio beyond this is a mistake
_SAMPLED_FRAMES = 16


class Display:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._converter = recording, VideoReformatter()
        self._white: float | None = None

    def pixels(self, frame: Any) -> Pixels:
        aspect = float(self._recording.stream.sample_aspect_ratio or 1)
        width = max(round(frame.width * min(max(aspect, 1 / _MOST_STRETCH), _MOST_STRETCH)), 1)
        pixels: Any
        if frame.color_trc in (_PQ, _HLG):
            from pifa.readers.video.hdr import tone_mapped  # it loads the compiler

            yuv = self._converter.reformat(frame, width, format="yuv420p10le", threads=1)
            pixels = tone_mapped(yuv, is_hlg=frame.color_trc == _HLG)
        elif _may_hold_fewer_bits(frame.format):
            pixels = self._range_scaled(self._deep_values(frame, width))
        else:
            pixels = self._converter.reformat(frame, width, format="rgb24", threads=1).to_ndarray()
        return np.ascontiguousarray(_upright(pixels, frame))

    def _deep_values(self, frame: Any, width: int | None = None) -> NDArray[np.uint16]:
        format = "rgb48le" if frame.format.is_rgb else "gray16le"
        deep: Any = self._converter.reformat(frame, width, format=format, threads=1)
        return np.atleast_3d(deep.to_ndarray())

    def _range_scaled(self, values: NDArray[np.uint16]) -> Pixels:
        """One white serves the whole file, so a dark frame stays dark and nothing flickers."""
        if self._white is None:
            self._white = self._sampled_white()
        self._white = max(self._white, white_level(values))
        return to_bytes(values, self._white)

    def _sampled_white(self) -> float:
        """The highest white of frames from all over the file, which may begin in the dark."""
        file, white = self._recording.file, 0.0
        if not file:
            return white
        with suppress(av.FFmpegError), open_recording(file, self._recording.name, 1) as copy:
            start, length = copy.container.start_time or 0, copy.container.duration or 0
            for sample in range(_SAMPLED_FRAMES + 1):
                copy.container.seek(start + length * sample // _SAMPLED_FRAMES)
                if frame := next(copy.container.decode(copy.stream), None):
                    white = max(white, white_level(self._deep_values(frame)))
        return white


def _may_hold_fewer_bits(format: Any) -> bool:
    """Sensors of 10 to 14 bits are recorded as 16-bit grey or RGB. Other formats are as stated."""
    is_grey = format.name.startswith(("gray", "ya"))
    return bool((is_grey or format.is_rgb) and format.components[0].bits == 16)


def display_matrix(frame: Any) -> NDArray[np.int32] | None:
    """(3,3), in FFmpeg's fixed point. It takes a stored point, as a row, to where it is shown."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    return None if side_data is None else np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)


class _Turn(NamedTuple):
    """From a stored frame to the one that is shown: perhaps a swap of x and y, and then flips."""

    swaps: bool = False
    flips_x: bool = False
    flips_y: bool = False

    @staticmethod
    def of(frame: Any) -> "_Turn":
        if (matrix := display_matrix(frame)) is None:
            return _Turn()
        (xx, xy), (yx, yy) = matrix[:2, :2].tolist()
        return _Turn(True, yx < 0, xy < 0) if abs(xy) > abs(xx) else _Turn(False, xx < 0, yy < 0)


def _upright(pixels: Pixels, frame: Any) -> Pixels:
    """Turned or mirrored as the file asks."""
    turn = _Turn.of(frame)
    pixels = pixels.swapaxes(0, 1) if turn.swaps else pixels
    return pixels[:: -1 if turn.flips_y else 1, :: -1 if turn.flips_x else 1]


def stored_boxes(boxes: Floats, frame: Any) -> Floats:
    """Where (n,4) boxes of the shown frame lie in the stored one, in shares of the size."""
    turn, corners = _Turn.of(frame), boxes.reshape(-1, 2, 2)
    corners = np.where((turn.flips_x, turn.flips_y), 1 - corners[:, ::-1], corners)
    return (corners[..., ::-1] if turn.swaps else corners).reshape(-1, 4)
