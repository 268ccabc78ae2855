"""Which inputs an earlier run has done, by its record. All others are done again."""

import os
import sqlite3
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pifa.batch.job import Job
from pifa.batch.job_output import FINISHED, RUNNING, blocks, spool_path
from pifa.batch.source import Source
from pifa.errors import OutputError, blaming
from pifa.storage.paths import size_and_time
from pifa.writers.face_files import FaceFiles
from pifa.writers.format import Document
from pifa.writers.record import Record

_EDITED = "it was edited since, and the edits would be lost"


class Resumed(NamedTuple):
    is_done: bytearray
    """For each input, by its position."""
    changed: int
    """Inputs that are done again, as they or their faces' files are not what they were."""
    failed: int
    """Inputs that are done again, as they had an error or were stopped halfway."""
    is_final: bool
    """Whether the output is a finished document, with nothing left to do."""

    @property
    def done(self) -> int:
        return self.is_done.count(1)


def was_killed(output: Path, record: Record) -> bool:
    """Whether a document's job ended with no chance to write it."""
    return record.fact("state") == RUNNING and spool_path(output).exists()


def plan_resume(
    job: Job, sources: Iterable[Source], record: Record, face_files: FaceFiles | None
) -> Resumed | None:
    """Leave only the inputs that are done in the record, uncommitted. None if it starts anew."""
    output = job.format.file
    assert output
    if not (was_killed(output, record) or (output.is_file() and output.stat().st_size)):
        return None
    with blaming(output, OutputError, "cannot be resumed"):
        _check_settings(record.fact("settings"), job.settings())
        is_final = False
        if isinstance(job.format, Document):
            _check_document(output, record)
            is_final = record.fact("state") == FINISHED
        if not is_final:
            results = spool_path(output) if isinstance(job.format, Document) else output
            if not _check_results(results, job.format.header, record):
                return None
        resumed = _match_inputs(sources, record, face_files, is_final)
        if is_final and not all(resumed.is_done):
            raise ValueError("it is finished, and this format cannot be added to. Use --overwrite")
    return resumed


def _check_settings(before: dict[str, Any] | None, now: dict[str, Any]) -> None:
    if before is None:
        raise ValueError("there is no record of the job that made it. Use --overwrite")
    if before["pifa"] != now["pifa"]:
        raise ValueError(f"it was made by pifa {before['pifa']}, and this is {now['pifa']}")
    if before["fields"] != now["fields"]:
        raise ValueError("it was made by a build of pifa that writes other fields")
    # A model is known by its content, so its file may move.
    if before["model_sha256"] != now["model_sha256"]:
        raise ValueError(f"it was made with another model, which was then {before['model']}")
    if before["boxes_sha256"] != now["boxes_sha256"]:
        raise ValueError("it was made with other options: --boxes differs")
    differences = [
        f"--{name.replace('_', '-')} was {before.get(name)}, and is now {value}"
        for name, value in now.items()
        if name != "model" and before.get(name) != value
    ]
    if differences:
        raise ValueError(f"it was made with other options: {'; '.join(differences)}")


def _check_document(document: Path, record: Record) -> None:
    written = record.fact("document")
    if written and document.exists() and tuple(written) != size_and_time(document):
        raise ValueError(_EDITED)


def _check_results(path: Path, header: bytes, record: Record) -> bool:
    """Forget the inputs whose results were cut off. Returns whether even the header is left."""
    with path.open("rb") as file:
        if not header.startswith(start := file.read(len(header))):
            raise ValueError(_EDITED)
        end = len(header)
        for row in record.rows("SELECT start, length, checksum FROM inputs ORDER BY start"):
            file.seek(row["start"])
            checksum, is_cut = 0, False
            for block in blocks(file, row["length"]):
                checksum = zlib.crc32(block, checksum)
                is_cut = block.endswith(b"\0")  # as a power cut leaves the end of a file
            end = row["start"] + row["length"]
            if checksum != row["checksum"]:
                if not (is_cut or file.tell() < end):
                    raise ValueError(_EDITED)
                record.run("DELETE FROM inputs WHERE start >= ?", row["start"])
                return start == header
        # Only a killed job leaves bytes that it has not recorded.
        if record.fact("state") != RUNNING and path.stat().st_size > end:
            raise ValueError(_EDITED)
    return start == header


def _match_inputs(
    sources: Iterable[Source], record: Record, face_files: FaceFiles | None, is_final: bool
) -> Resumed:
    """Give each input that is done its position in this run."""
    record.run("CREATE TEMP TABLE earlier AS SELECT * FROM inputs")
    for column in "position", "path", "location":
        record.run(f"CREATE INDEX earlier_by_{column} ON earlier ({column})")
    record.run("DELETE FROM inputs")
    is_done, changed, failed = bytearray(), 0, 0
    for source in sources:
        is_done.append(False)
        if (row := _earlier_row(source, record)) is None:
            continue
        record.run("DELETE FROM earlier WHERE position = ?", row["position"])
        # A file that is missing now, as on an unplugged drive, keeps whatever results it had.
        if source.size is None:
            is_done[-1] = row["has_results"]
            failed += not row["has_results"]
        elif row["failed"]:
            failed += 1
        elif _has_changed(source, row) or _lacks_files(source, face_files):
            changed += 1
        else:
            is_done[-1] = True
        if is_done[-1]:
            now = {"position": source.position, "location": os.fsencode(source.location)}
            record.put("inputs", **dict(row) | now)
    if lacking := record.first("SELECT location FROM earlier WHERE has_results"):
        raise ValueError(
            f"it has results for {os.fsdecode(lacking['location'])}, which is not among the "
            "inputs. Name that file too, even if it is gone, or start anew with --overwrite"
        )
    return Resumed(is_done, changed, failed, is_final)


def _earlier_row(source: Source, record: Record) -> sqlite3.Row | None:
    """That of the same file or, as the photos may have been moved, of one that was named alike."""
    location = os.fsencode(source.location)
    if row := record.first("SELECT * FROM earlier WHERE location = ?", location):
        return row
    row = record.first("SELECT * FROM earlier WHERE path = ?", os.fsencode(source.path))
    if row and _has_changed(source, row) and Path(os.fsdecode(row["location"])).exists():
        return None  # it is another file, named from another folder
    return row


def _lacks_files(source: Source, face_files: FaceFiles | None) -> bool:
    return face_files is not None and not face_files.are_all_there(source.path)


def _has_changed(source: Source, row: sqlite3.Row) -> bool:
    return (source.size, source.modified_ns) != (row["size"], row["modified_ns"])
