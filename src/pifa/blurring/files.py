"""A copy of an image or a video, with its heads hidden."""

from collections.abc import Generator
from pathlib import Path

from pifa.blurring.heads import Heads
from pifa.blurring.images import blur_image_file
from pifa.blurring.settings import Style
from pifa.errors import ImageError, VideoError, blaming
from pifa.extras import require_extra
from pifa.readers.media import is_for_pillow


def blur_file(
    source: str, target: Path, heads: Heads, style: Style
) -> Generator[float, None, None]:
    """Write the copy, and tell now and then which share is done. After an error it is not whole."""
    if Path(source).exists() and not Path(source).is_file():
        raise VideoError(f"{source}: is a pipe or a device. Save it as a file first")
    with blaming(source, ImageError):
        file = Path(source).open("rb")  # noqa: SIM115 (only the opening is the image's fault)
    with file:
        if is_for_pillow(file, source):
            yield from blur_image_file(file, source, target, heads, style)
        else:
            require_extra("video", f"{source}: reading video")
            from pifa.blurring.videos import blur_video_file

            yield from blur_video_file(file, source, target, heads, style)
