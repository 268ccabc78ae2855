"""Errors that bad input raises. Each message names the file, if there is one, and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

_LISTED = 20


def listing(lines: list[str]) -> str:
    """The first of the lines, indented, to follow a heading."""
    more = [f"and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)
    return "".join(f"\n  {line}" for line in lines[:_LISTED] + more)


class PifaError(Exception):
    """The base of every error that bad input raises."""


class ImageError(PifaError):
    """An image is missing, damaged or of a kind that cannot be used."""


class VideoError(PifaError):
    """A video or a camera cannot be opened, has no pictures, or breaks off."""


class BoxError(PifaError):
    """A face box is malformed, empty or not finite."""


class ModelError(PifaError):
    """A model is unknown, or its file is missing or damaged."""


class DataError(PifaError):
    """A labelled data set or a scheme is missing or malformed."""

    @classmethod
    def raise_any(cls, faults: list[str]) -> None:
        if faults:
            raise cls(faults[0] if len(faults) == 1 else f"{len(faults)} faults:{listing(faults)}")


class OptionError(PifaError):
    """An option has a value that it cannot take."""


class OutputError(PifaError):
    """A result cannot be written."""


class UnwritableError(OutputError):
    """One file cannot be written, as when its name is taken, though others can."""


@contextmanager
def blaming(place: object, kind: type[PifaError] = DataError, damaged: str = "") -> Iterator[None]:
    """Report any failure to make sense of a file as its own fault, after the words `damaged`."""
    try:
        yield
    except PifaError:
        raise
    except Exception as error:  # the libraries' parsers and decoders share no narrower base
        if isinstance(error, MemoryError):
            cause = "there is not enough memory for it"
        elif isinstance(error, OSError) and error.filename:
            cause = str(error.strerror)
        else:
            cause = f"{damaged}: {_cause(error)}".removeprefix(": ")
        raise kind(f"{place}: {cause}") from error


def _cause(error: Exception) -> object:
    if isinstance(error, KeyError):
        return f"has no {error}"
    return "is not UTF-8 text" if isinstance(error, UnicodeDecodeError) else error
