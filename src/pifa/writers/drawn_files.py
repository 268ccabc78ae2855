"""Drawings of images and videos. No file is ever replaced: a name that is taken gets a number."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from pifa.errors import UnwritableError, VideoError
from pifa.storage.files import adding, writing

JPEG_SUFFIXES = ".jpg", ".jpeg"
_TICKS = 90_000  # a second
_BT601 = 6
_THREADS = 4  # always as many, as the bytes depend on it


def save_drawing(drawing: Image.Image, path: Path) -> None:
    with adding(path, "number") as partial:
        kind = "JPEG" if path.suffix.lower() in JPEG_SUFFIXES else "PNG"
        drawing.save(partial, kind, quality=92, subsampling=0, compress_level=1)


@contextmanager
def drawn_video(path: Path, live: bool) -> Iterator[Callable[[Image.Image, float], None]]:
    """What takes each drawing and its time. The file is H.264 in MP4, as every browser plays.

    It is kept if the video breaks off, or a `live` one is stopped. Otherwise only a whole one is.
    """
    import av

    files, last = ExitStack(), -1
    stream: Any = None

    def finish(failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            stream.container.mux(stream.encode(None))

    def add(drawing: Image.Image, time: float) -> None:
        nonlocal stream, last
        if stream is None:
            partial = files.enter_context(adding(path, "number"))
            container = files.enter_context(
                av.open(f"file:{partial}", "w", "mp4", {"movflags": "faststart"})
            )
            stream = container.add_stream(
                "libx264", 30, {"preset": "veryfast", "crf": "21", "bf": "0"}
            )
            stream.width, stream.height = (side + side % 2 for side in drawing.size)
            stream.pix_fmt, stream.thread_count = "yuv420p", _THREADS
            stream.codec_context.time_base = Fraction(1, _TICKS)
            stream.codec_context.colorspace = _BT601
            files.push(finish)
        frame = av.VideoFrame.from_image(drawing)  # type: ignore[no-untyped-call]
        frame.pts = last = max(round(time * _TICKS), last + 1)
        frame.time_base = Fraction(1, _TICKS)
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
                files.close()
            raise
