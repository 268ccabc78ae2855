"""Writing a file so that a failure leaves the old one whole."""

import errno
import filecmp
import hashlib
import itertools
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pifa.errors import OutputError, UnwritableError

_OF_THE_NAME = errno.ENAMETOOLONG, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.EILSEQ


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Report the system's refusal to write. A closed pipe is no fault, and passes."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = UnwritableError if error.errno in _OF_THE_NAME else OutputError
        raise kind(f"{path}: cannot be written: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block has written it."""
    with _partial(path, uuid.uuid4().hex) as partial:
        yield partial
        partial.replace(path)


@contextmanager
def adding(path: Path, taken: Literal["refuse", "replace", "number"]) -> Iterator[Path]:
    """As `replacing`, for a job's files. A job that is run again finds its own, and adds none.

    If another file has the name, "number" goes on to the name with -2, -3 and so on.
    """
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    # The same temporary name each time, so that what a killed run left does not stay.
    with _partial(path, hashlib.sha256(os.fsencode(path.name)).hexdigest()[:32]) as partial:
        partial.unlink(missing_ok=True)
        yield partial
        for own in itertools.chain(
            [path], (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
        ):
            if taken == "replace" or not os.path.lexists(own):
                partial.replace(own)
                return
            if own.is_file() and filecmp.cmp(partial, own, shallow=False):
                return
            if taken == "refuse":
                raise UnwritableError(f"{path}: exists, with other content. Overwriting is off")


@contextmanager
def _partial(path: Path, tag: str) -> Iterator[Path]:
    partial = path.with_name(f".{tag}.partial")
    try:
        with writing(path):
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
