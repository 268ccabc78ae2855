"""The file, pipe or device that takes a format's encoded results."""

import errno
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from pifa.errors import OutputError
from pifa.storage.files import replacing, writing
from pifa.storage.paths import real_path
from pifa.writers.format import Document, Format

_HELD_IN_MEMORY = 2**24  # bytes


class Output:
    """An older file is untouched until `begin`. What is appended before that is held back.

    A document is written by `close`. Until then its results wait in `spool`, or else in a
    temporary file.
    """

    def __init__(self, format: Format, spool: Path | None = None) -> None:
        self._format, self._target, self._file = format, format.target, format.file
        self.results_file = spool if isinstance(format, Document) else self._file
        """Where the encoded results are kept, if that is a file with a name."""
        self.length = len(format.header)
        """The bytes of the header and of all the whole results so far."""
        self.has_begun = False
        self._opened = ExitStack()
        self._results: IO[bytes] = tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY)  # noqa: SIM115
        self._results.write(format.header)
        if self._target is None and sys.stdout is None:
            raise OutputError("the standard output is closed. Give --output")

    def begin(self) -> None:
        with self._writing(), self._results as held:
            self._results, self.has_begun = self._open_results("w+b"), True
            held.seek(0)
            shutil.copyfileobj(held, self._results)
            self._results.flush()

    def go_on(self, length: int) -> None:
        """In place of `begin`: append to so many bytes of an earlier run's results."""
        with self._writing(), self._results:
            self._results, self.has_begun = self._open_results("a+b"), True
            self._results.truncate(length)
        self.length = length

    def append(self, data: bytes) -> None:
        with self._writing():
            self._results.write(data)
            self._results.flush()  # for whoever reads along, and in case of a kill
        self.length += len(data)

    def close(self) -> None:
        """End with the last whole result. Those in a temporary file become the document."""
        with self._writing(), self._opened:
            if not self.has_begun:
                self._results.close()
            elif self.results_file:
                self._results.truncate(self.length)
            elif isinstance(self._format, Document):
                self._results.truncate(self.length)
                self.write_document(self._results)

    def write_document(self, results: IO[bytes]) -> None:
        assert isinstance(self._format, Document)
        results.seek(0)
        document: IO[bytes]
        with self._writing(), ExitStack() as stack:
            if self._file:
                partial = stack.enter_context(replacing(Path(real_path(self._file))))
                document = stack.enter_context(partial.open("wb"))
            else:
                document = self._open_stream(stack)
            self._format.assemble(results, document)
            document.flush()

    def _open_results(self, mode: str) -> IO[bytes]:
        if self.results_file:
            return self._opened.enter_context(self.results_file.open(mode))
        if isinstance(self._format, Document):
            folder = self._file and self._file.parent  # the usual one may be in memory
            return self._opened.enter_context(tempfile.TemporaryFile(dir=folder))
        return self._open_stream(self._opened)

    def _open_stream(self, stack: ExitStack) -> IO[bytes]:
        return stack.enter_context(self._target.open("wb")) if self._target else sys.stdout.buffer

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with writing(self._target or "the standard output"):
            try:
                yield
            except OSError as error:
                if error.errno == errno.EINVAL and not self._file:  # a closed pipe, on Windows
                    raise BrokenPipeError(errno.EPIPE, "Broken pipe") from error
                raise
