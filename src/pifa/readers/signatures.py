"""What a file's first bytes say that it holds. No image or video library is loaded for this."""

import re
import struct
from io import BufferedReader
from typing import IO

_HEAD_BYTES = 8192  # enough for a container's list of streams

# Photo formats only: for some of the others that it knows, Pillow runs an outside program.
# The names are Pillow's, and the first match counts.
IMAGE_FORMATS = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF....WEBPVP8",
    "TIFF": rb"(II|MM)(\0[*+]|[*+]\0)",
    "BMP": rb"BM.{13}\0\0\0",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[1-6f]\s+[#\d]",
    "HEIC": rb"....ftyp(....){0,9}?(hei[cxms]|hev[cx])",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1)",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  \r\n\x87\n",
}
ANIMATION_FORMATS = "GIF", "WEBP", "PNG", "AVIF"
_IMAGE = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, start in IMAGE_FORMATS.items()),
    re.DOTALL,
)

_ASF = rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"
_MATROSKA = rb"\x1a\x45\xdf\xa3"
_VIDEO_STARTS = [
    rb"....ftyp(?!M4[ABP] |F4[AB] |crx )",  # MP4, but for the brands of sound and of Canon's raw
    rb"\0...(moov|mdat|wide|free|skip)",  # QuickTime
    _MATROSKA,
    _ASF,
    rb"RIFF....AVI ",
    rb"FLV\x01[\x01\x05]",  # with the flag for video
    rb"OggS.*(\x80theora|OVP80)",
    rb"\0\0\x01[\xb0\xb3\xba]",  # MPEG program and elementary streams
    rb"(?=.{0,188}\0)((G.{187}){4}|(....G.{187}){4})",  # MPEG transport streams, and not text
    rb"\0\0\0\x01[\x09\x27\x40\x46\x47\x67]",  # bare H.264 and HEVC
    rb"\x06\x0e\x2b\x34\x02\x05\x01\x01",  # MXF
    rb"\x1f\x07\0[\x3f\xbf]",  # DV
    rb"YUV4MPEG2|DKIF|nut/multimedia|\.RMF",
]
_VIDEO = re.compile(b"|".join(_VIDEO_STARTS), re.DOTALL)
# These two hold sound alone if their data begins before any video stream was listed.
_ONLY_SOUND = re.compile(
    _MATROSKA + rb"(?!.*\x86.V_)(?=.*\x86.A_).*\x1f\x43\xb6\x75|"
    + _ASF + rb"(?!.*\xc0\xef\x19\xbc\x4d\x5b).*\x36\x26\xb2\x75",
    re.DOTALL,
)  # fmt: skip

_NEW_SUBFILE_TYPE = 254  # the TIFF tag that sorts first
REDUCED_COPY = 1
"""The bit of a TIFF page's NewSubfileType that marks a thumbnail or a preview."""
RAW_FAULT = "begins with a preview, as a camera's raw file does. Export it as PNG"


def read_head(file: IO[bytes]) -> bytes:
    """A file's first bytes. Its position is left as it was, also that of a newly opened pipe."""
    if isinstance(file, BufferedReader) and not file.seekable():
        return file.peek(_HEAD_BYTES)
    position = file.tell()
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(position)
    return head


def image_format(head: bytes) -> str | None:
    """The name of the image format that begins with these bytes."""
    match = _IMAGE.match(head)
    return match.lastgroup if match else None


def is_video(head: bytes) -> bool:
    return bool(_VIDEO.match(head)) and not image_format(head) and not _ONLY_SOUND.match(head)


def is_camera_raw(head: bytes) -> bool:
    """Many raw formats are TIFFs whose first page is only a preview of the photo."""
    if image_format(head) != "TIFF":
        return False
    if head[8:11] == b"CR\x02":  # Canon's CR2 does not mark its preview
        return True
    order = "<" if head.startswith(b"II") else ">"
    try:
        (first_page,) = struct.unpack_from(f"{order}4xI", head)
        tag, value = struct.unpack_from(f"{order}2xH6xI", head, first_page)
    except struct.error:  # the page's tags come later in the file
        return False
    return bool(tag == _NEW_SUBFILE_TYPE and value & REDUCED_COPY)
