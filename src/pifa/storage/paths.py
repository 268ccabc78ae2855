"""What paths have to do with one another, on any of the three systems."""

import os
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

AnyPath = str | os.PathLike[str]

COMPANION_MARK = ".pifa-"
"""In the name of every hidden file that pifa keeps beside an output."""
_LONGEST_STEM = 200  # bytes of a name, which leaves room for the rest within a disk's 255


def real_path(path: AnyPath) -> str:
    """The absolute path, with its links followed."""
    try:
        return os.path.realpath(path)
    except (OSError, ValueError):  # such as an over-long path on Windows: using it will tell why
        return os.path.abspath(path)  # noqa: PTH100


def companion(output: Path, role: str) -> Path:
    """A hidden file beside an output, such as its lock. Every link to the output has the same."""
    real = Path(real_path(output))
    stem = os.fsencode(real.name)[:_LONGEST_STEM].decode(errors="ignore")
    return real.with_name(f".{stem}{COMPANION_MARK}{role}")


def identity(path: AnyPath) -> Hashable | None:
    """What is equal for all paths to one file or folder. None if there is no such file.

    The file system is asked, since only it knows whether letter case or accents matter.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 (a `Path` takes longer than the call)
    except (OSError, ValueError):
        return None
    # Some network drives number no files.
    return (status.st_dev, status.st_ino or os.path.normcase(real_path(path)))


def is_same_file(first: AnyPath, second: AnyPath) -> bool:
    found = identity(first)
    return found is not None and found == identity(second)


def is_within(path: AnyPath, folder: AnyPath) -> bool:
    """Whether a path is the folder, or lies below it."""
    real = Path(real_path(path))
    return any(is_same_file(above, folder) for above in (real, *real.parents))


class Stamp(NamedTuple):
    """What tells that a file has changed. Both are None if there is no such file."""

    size: int | None = None
    modified_ns: int | None = None


def size_and_time(path: AnyPath) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return Stamp()
    return Stamp(status.st_size, status.st_mtime_ns)


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which is written to but never replaced or read back."""
    return path.is_char_device() or path.is_fifo() or path.is_socket()


def location(file: AnyPath) -> str:
    """The absolute path with the links among its folders followed, but not the file's own."""
    folder, name = os.path.split(file)
    return os.path.join(real_path(folder), name)  # noqa: PTH118


def path_from(folder: AnyPath, file: AnyPath) -> str:
    """The way from a folder to a file, with forward slashes. To another drive it is absolute."""
    target = location(file)
    with suppress(ValueError):
        target = os.path.relpath(target, real_path(folder))
    return target.replace(os.sep, "/")
