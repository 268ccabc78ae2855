"""Drawings of images and videos. No file is ever replaced: a name that is taken gets a number.

Each is marked as a drawing near its start, so that a later job does not take it for an input.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from pifa.errors import UnwritableError, VideoError
from pifa.extras import require_extra
from pifa.storage.files import adding, writing
from pifa.storage.interrupts import uninterrupted

JPEG_SUFFIXES = ".jpg", ".jpeg"
_MARK, _MARK_WITHIN = "Drawn by pifa", 2048  # bytes from the start
_TICKS_A_SECOND = 90_000
_NOMINAL_RATE = 30  # the encoder asks for one, though each frame has its own time
_BT601 = 6  # FFmpeg's number for the colour matrix that it converts RGB with
_ENCODER_OPTIONS = {"preset": "veryfast", "crf": "21", "bf": "0"}
_ENCODER_THREADS = 4  # always as many, as the bytes depend on it


def is_drawing(path: str) -> bool:
    with suppress(OSError), Path(path).open("rb") as file:
        return _MARK.encode() in file.read(_MARK_WITHIN)
    return False


def save_drawing(drawing: Image.Image, path: Path) -> None:
    with adding(path, "number") as partial:
        if path.suffix.lower() in JPEG_SUFFIXES:
            drawing.save(partial, "JPEG", quality=92, subsampling=0, comment=_MARK)
        else:
            (text := PngInfo()).add_text("Comment", _MARK)
            drawing.save(partial, "PNG", compress_level=1, pnginfo=text)


@contextmanager
def drawn_video(path: Path, live: bool) -> Iterator[Callable[[Image.Image, float], None]]:
    """What takes each drawing and its time. The file is H.264 in MP4, as every browser plays.

    It is kept if the video breaks off, or a `live` one is stopped. Otherwise only a whole one is.
    """
    require_extra("video", "drawing a video")
    import av

    files, last_tick = ExitStack(), -1
    stream: Any = None

    def add(drawing: Image.Image, time: float) -> None:
        nonlocal stream, last_tick
        if stream is None:
            stream = files.enter_context(_video_stream(path, drawing.size))
        frame = av.VideoFrame.from_image(drawing)
        frame.pts = last_tick = max(round(time * _TICKS_A_SECOND), last_tick + 1)
        frame.time_base = Fraction(1, _TICKS_A_SECOND)
        try:
            with writing(path):
                stream.container.mux(stream.encode(frame))
        except av.FFmpegError as error:
            raise UnwritableError(f"its drawing cannot be encoded: {error.strerror}") from error

    with files:
        try:
            yield add
        except BaseException as error:
            if live or isinstance(error, VideoError):
                with uninterrupted():
                    files.close()
            raise


@contextmanager
def _video_stream(path: Path, size: tuple[int, int]) -> Iterator[Any]:
    import av

    with (
        adding(path, "number") as partial,
        av.open(f"file:{partial}", "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream: Any = container.add_stream("libx264", _NOMINAL_RATE, dict(_ENCODER_OPTIONS))
        encoder = stream.codec_context
        encoder.width, encoder.height = (side + side % 2 for side in size)  # H.264 needs even ones
        encoder.pix_fmt, encoder.colorspace = "yuv420p", _BT601
        encoder.time_base, encoder.thread_count = Fraction(1, _TICKS_A_SECOND), _ENCODER_THREADS
        stream.metadata["handler_name"] = _MARK
        yield stream
        container.mux(stream.encode(None))
