"""A job's output, and the record of which input each stretch of it came from."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

from pifa.batch.job import Entry, Job
from pifa.batch.source import Source
from pifa.readers.folders import is_camera
from pifa.storage.files import replacing, writing
from pifa.storage.interrupts import uninterrupted
from pifa.storage.paths import companion, real_path, size_and_time
from pifa.writers.face_files import FaceFiles
from pifa.writers.format import Document
from pifa.writers.output import Output
from pifa.writers.record import Record

RUNNING, STOPPED, FINISHED = "running", "stopped", "finished"
"""A record's states. One that is found running was killed, or met a full disk."""
_BLOCK_BYTES = 2**20
_LAST_POSITION = 2**62  # after that of any input


def spool_path(document: Path) -> Path:
    """Where a document's encoded results wait until its job is finished."""
    return companion(document, "results")


class _Stretch(NamedTuple):
    """The entries of the source that is being written."""

    source: Source
    start: int
    length: int = 0
    checksum: int = 0
    failed: bool = False
    has_results: bool = False


class JobOutput:
    """Takes each source's entries in turn. A pipe or a device has no `record`.

    An older output is replaced only by the first entry that is not an error.
    """

    def __init__(self, job: Job, record: Record | None, face_files: FaceFiles | None) -> None:
        self._job, self._record, self._face_files = job, record, face_files
        self._file = job.format.file
        self._output = Output(job.format, self._file and spool_path(self._file))
        self._has_older = bool(self._file and self._file.exists())
        self._stretch: _Stretch | None = None
        self._is_resumed = self._is_closed = False

    @property
    def kept_older(self) -> bool:
        """Whether an older output is still there, untouched."""
        return self._has_older and not self._output.has_begun

    def start(self, sources: Iterable[Source]) -> None:
        """For a new output. Nothing is changed for good until there is something to write."""
        if self._record:
            self._record.forget_job()
            self._record.set_fact("settings", self._job.settings())
            self._record.set_fact("state", RUNNING)
        if self._face_files and self._job.format.overwrite:
            self._face_files.free_stale_names(source.path for source in sources)

    def resume(self) -> None:
        """In place of `start`, once the record holds only the inputs that are to be kept."""
        assert self._record
        self._is_resumed = True
        self._record.set_fact("state", RUNNING)
        self._output.go_on(self._put_in_order())

    def named(self, source: Source) -> Source:
        """With the name that its files have in this folder."""
        if self._face_files and _is_there(source):
            return source._replace(name=self._face_files.name_for(source.path, source.name))
        return source

    def put(self, source: Source, entry: Entry) -> None:
        """An UnwritableError means that a face's file could not be written, nor was the entry."""
        if entry.encoded is None:
            return
        if not self._output.has_begun and not (entry.error and self._has_older):
            self._begin()
        stretch = self._stretch or _Stretch(source, self._output.length)
        if self._face_files and self._output.has_begun:
            replaces = self._is_resumed or self._job.format.overwrite
            if replaces and self._stretch is None and _is_there(source):
                self._face_files.remove_files_of(source.name, photo_is_readable=not entry.error)
            if not entry.error:
                self._face_files.write(source.name, entry.encoded)
        self._append(stretch, entry.encoded.data, failed=bool(entry.error))

    def end_source(self, is_whole: bool = True) -> None:
        if self._record and (stretch := self._stretch):
            self._record.put(
                "inputs",
                position=stretch.source.position,
                path=os.fsencode(stretch.source.path),
                location=os.fsencode(stretch.source.location),
                size=stretch.source.size,
                modified_ns=stretch.source.modified_ns,
                failed=stretch.failed or not is_whole,
                has_results=stretch.has_results,
                start=stretch.start,
                length=stretch.length,
                checksum=stretch.checksum,
            )
            if self._output.has_begun:
                self._record.commit()
        self._stretch = None

    def close(self, state: str) -> None:
        """Leave a valid output of all that was put. Calling it again does nothing."""
        with uninterrupted():
            if self._is_closed:
                return
            self._is_closed = True
            if self._stretch and is_camera(self._stretch.source.path):
                state = FINISHED  # a camera's job ends by being stopped, and cannot be resumed
            try:
                self.end_source(is_whole=False)
                self._list_earlier_labels()
            finally:
                self._output.close()
            if self._record and self._output.has_begun:
                self._complete(self._record, state)

    def _append(self, stretch: _Stretch, data: bytes, failed: bool) -> None:
        self._output.append(data)
        self._stretch = stretch._replace(
            length=stretch.length + len(data),
            checksum=zlib.crc32(data, stretch.checksum),
            failed=failed,
            has_results=stretch.has_results or not failed,
        )

    def _list_earlier_labels(self) -> None:
        """They end the index. Recorded as an input that failed, they are dropped by a resume."""
        rows = b"".join(self._face_files.rows_of_earlier_runs()) if self._face_files else b""
        if rows and self._output.has_begun:
            nobody = Source(path="", name="", position=_LAST_POSITION)
            self._append(_Stretch(nobody, self._output.length), rows, failed=True)
            self.end_source()

    def _begin(self) -> None:
        if self._face_files and self._job.format.overwrite:
            self._face_files.remove_stale_files()
        with uninterrupted():
            self._output.begin()
            if self._record:
                self._record.commit()

    def _complete(self, record: Record, state: str) -> None:
        results = self._output.results_file
        if results:
            with writing(self._file):
                os.truncate(results, self._put_in_order())
        if results and self._file and isinstance(self._job.format, Document):
            record.set_fact("document", None)
            record.commit()
            with results.open("rb") as file:
                self._output.write_document(file)
            record.set_fact("document", size_and_time(self._file))
        record.set_fact("state", state)
        record.commit()
        if results and results != self._file and state == FINISHED:
            results.unlink()
        if self._face_files:
            self._face_files.report_left_behind()

    def _put_in_order(self) -> int:
        """Make the results' file hold the recorded inputs in order, with no gaps. Returns its end.

        A resumed job appends, so that a kill loses nothing. What it did again is moved into place
        here.
        """
        record, results = self._record, self._output.results_file
        assert record and results
        query = "SELECT position, start, length FROM inputs ORDER BY position"
        end, is_in_order = len(self._job.format.header), True
        for row in record.rows(query):
            is_in_order &= row["start"] == end
            end += row["length"]
        with uninterrupted():
            if not is_in_order:
                with (
                    replacing(Path(real_path(results))) as partial,
                    partial.open("wb") as ordered,
                    results.open("rb") as unordered,
                ):
                    ordered.write(self._job.format.header)
                    for row in record.rows(query):
                        statement = "UPDATE inputs SET start = ? WHERE position = ?"
                        record.run(statement, ordered.tell(), row["position"])
                        unordered.seek(row["start"])
                        ordered.writelines(blocks(unordered, row["length"]))
            record.commit()
        return end


def _is_there(source: Source) -> bool:
    """A mistyped path must neither take a name nor cost a namesake its files."""
    return not source.error and (source.size is not None or is_camera(source.path))


def blocks(file: IO[bytes], length: int) -> Iterable[bytes]:
    """The next so many bytes, in pieces. A video's results may be larger than the memory."""
    for done in range(0, length, _BLOCK_BYTES):
        yield file.read(min(_BLOCK_BYTES, length - done))
