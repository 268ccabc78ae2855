"""Writing a file so that a failure leaves the old one whole."""

import errno
import filecmp
import hashlib
import itertools
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pifa.errors import OutputError, UnwritableError
from pifa.storage.paths import COMPANION_MARK

# Any other refusal may be of one file alone: its name is too long, or another program holds it.
_FAULTS_OF_THE_DISK = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO


@contextmanager
def writing(path: object, kind: type[OutputError] = OutputError) -> Iterator[None]:
    """Report the system's refusal to write. A closed pipe is no fault, and passes."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = OutputError if error.errno in _FAULTS_OF_THE_DISK else kind
        raise kind(f"{path}: cannot be written: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block has written it."""
    with writing(path), _partial(path, uuid.uuid4().hex) as partial:
        yield partial
        # No more people may read it than before.
        with suppress(OSError):  # there is no older file, or the disk has no permissions
            shutil.copymode(path, partial)
        partial.replace(path)


@contextmanager
def adding(path: Path, if_taken: Literal["replace", "number"]) -> Iterator[Path]:
    """As `replacing`, for one of a job's many files: a fault of its own is an UnwritableError.

    If another file has the name, "number" goes on to the name with -2, -3 and so on. It stops at a
    file that already has this content, so a job that is run again adds none.
    """
    # The temporary name is the same each time, so that what a killed run left does not stay.
    tag = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    with writing(path, UnwritableError), _partial(path, tag) as partial:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        yield partial
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        for candidate in itertools.chain([path], numbered):
            if if_taken == "replace" or not os.path.lexists(candidate):
                partial.replace(candidate)
                return
            if candidate.is_file() and filecmp.cmp(partial, candidate, shallow=False):
                return


@contextmanager
def _partial(path: Path, tag: str) -> Iterator[Path]:
    partial = path.with_name(f".{tag}{COMPANION_MARK}partial")
    try:
        yield partial
    finally:
        with suppress(OSError):
            partial.unlink()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot be made a folder: {error.strerror}") from error


def refuse_existing(path: Path | None, overwrite: bool, advice: str) -> None:
    if path and path.is_dir():
        raise OutputError(f"{path}: is a folder")
    if path and path.is_file() and not overwrite:
        raise OutputError(f"{path}: exists. Give another place, {advice}")
