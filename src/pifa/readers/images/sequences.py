"""Which pictures an image file holds: one still, pages, or the frames of an animation."""

import itertools
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

from PIL import ExifTags, ImageFile

from pifa.readers import signatures

_BIG_TIFF = 43  # its version number. Its header is twice as long
_TRANSPARENCY_MASK = 4  # a bit of a TIFF page's NewSubfileType
_OLD_REDUCED_COPY = 2  # the value of its forerunner, SubfileType
# Browsers and FFmpeg show a frame for this long if it states no time, or in a GIF only 10 ms.
_DEFAULT_MILLISECONDS, _GIF_TOO_BRIEF = 100, 10


class PictureSequence(NamedTuple):
    indices: Sequence[int]
    """What Pillow's `seek` takes for each."""
    is_timed: bool = False
    breaks_off: bool = False
    """Whether the last of them is known to be damaged, so that no more can be found."""


def sequence_of(image: ImageFile.ImageFile, file: IO[bytes]) -> PictureSequence:
    """The further images in a JPEG or a HEIC are previews, depth maps and the like."""
    if image.format == "GIF":
        return _gif_frames(file, is_looped="loop" in image.info)
    if not getattr(image, "is_animated", False):
        return PictureSequence([image.tell()])
    if image.format == "TIFF":
        return _tiff_pages(image, file)
    if image.format in signatures.ANIMATION_FORMATS:
        # An animated PNG may begin with a picture that is only for viewers that cannot animate.
        first = int(image.info.get("default_image", False))
        count = getattr(image, "n_frames", 1)
        whole = _whole_png_pictures(file, first) if image.format == "PNG" else count
        indices = range(first, max(min(whole + 1, count), first + 1))
        return PictureSequence(indices, is_timed=True, breaks_off=whole < count)
    return PictureSequence([image.tell()])


def frame_seconds(image: ImageFile.ImageFile) -> float:
    """How long the frame that was just loaded is shown."""
    milliseconds = float(image.info.get("duration") or 0)
    too_brief = _GIF_TOO_BRIEF if image.format == "GIF" else 0
    return (milliseconds if milliseconds > too_brief else _DEFAULT_MILLISECONDS) / 1000


def _tiff_pages(tiff: Any, file: IO[bytes]) -> PictureSequence:
    """Thumbnails, the levels of a pyramid and masks are no pages."""
    pages, breaks_off, tags = [0], False, tiff.tag_v2
    for index in itertools.count(1):
        position = tags.next
        try:
            tiff.seek(index)
            tags = tiff.tag_v2
        except EOFError:
            break
        except Exception:  # Pillow cannot set up a mask either, so only the tags tell damage
            tags = _tiff_tags(file, position)
            breaks_off = not (_is_auxiliary(tags) and hasattr(tags, "next"))
        if breaks_off or not _is_auxiliary(tags):
            pages.append(index)
        if breaks_off:
            break
    tiff.seek(0)
    return PictureSequence(pages, breaks_off=breaks_off)


def _tiff_tags(file: IO[bytes], position: int) -> Any:
    """As many as can be read there. Only a whole list has `next`, the following one's position."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    head = signatures.read_head(file)
    tags = ImageFileDirectory_v2(head[:16] if head[2] == _BIG_TIFF else head[:8])
    with suppress(OSError, ValueError, OverflowError):
        file.seek(position)
        tags.load(file)
    return tags


def _is_auxiliary(tags: Any) -> bool:
    kind = tags.get(ExifTags.Base.NewSubfileType, 0)
    is_old_copy = tags.get(ExifTags.Base.SubfileType) == _OLD_REDUCED_COPY
    return bool(kind & (signatures.REDUCED_COPY | _TRANSPARENCY_MASK) or is_old_copy)


def _whole_png_pictures(file: IO[bytes], extra_pictures: int) -> int:
    """How many pictures come before any damage. Pillow verifies no checksums of pixels."""
    file.seek(0)
    content, position, begun = memoryview(file.read()), len(b"\x89PNG\r\n\x1a\n"), extra_pictures
    while position < len(content):
        end = position + 8 + int.from_bytes(content[position : position + 4])
        chunk, checksum = content[position + 4 : end], content[end : end + 4]
        kind = bytes(chunk[:4])
        if kind == b"IEND":
            break
        begun += kind == b"fcTL"
        if len(checksum) < 4 or zlib.crc32(chunk) != int.from_bytes(checksum):
            return max(begun - 1, 0)
        position = end + 4
    return begun


def _gif_frames(file: IO[bytes], is_looped: bool) -> PictureSequence:
    """A GIF states no count, and Pillow steps over damage without a word. So follow its blocks."""
    extension, picture, trailer = b"!,;"
    file.seek(0)
    content, count, breaks_off = file.read(), 0, False

    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 0b111) if flags & 0x80 else 0

    try:
        position = 13 + palette_bytes(content[10])  # past the screen's descriptor
        while position < len(content) and content[position] != trailer:
            position += content[position] == 0  # some writers end a block twice
            if content[position] == picture:
                count += 1
                position += 11 + palette_bytes(content[position + 9])
            elif content[position] == extension:
                position += 2
            elif content[position] == trailer:
                break
            else:
                raise IndexError
            while size := content[position]:
                position += 1 + size
            position += 1
    except IndexError:
        breaks_off = count > 1 or is_looped  # of a still, Pillow is the judge
    return PictureSequence(range(max(count, 1)), is_timed=True, breaks_off=breaks_off)
