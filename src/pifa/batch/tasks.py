"""A worker's task, and the folder in which a video's entries wait for their turn."""

import pickle
import uuid
from collections.abc import Iterator
from pathlib import Path

from pifa.batch.job import Entry, Job
from pifa.batch.source import Source
from pifa.batch.work import entries
from pifa.storage.files import writing

_SHARE_SUFFIX = ".share"
_SHARE_EVERY = 500  # frames between two notes of how far a video is


def run_task(job: Job, sources: list[Source], spool: Path) -> list[list[Entry] | Path]:
    """Each image's entries, or the file in `spool` that holds a video's."""
    return [
        _spool_video(job, source, spool) if source.is_video else list(entries(job, source))
        for source in sources
    ]


def _spool_video(job: Job, source: Source, spool: Path) -> Path:
    path = spool / uuid.uuid4().hex
    with writing(path), path.open("xb") as file:
        for number, entry in enumerate(entries(job, source)):
            pickle.dump(entry, file)
            if number % _SHARE_EVERY == 0:
                path.with_suffix(_SHARE_SUFFIX).write_text(str(entry.share))
    return path


def spooled_entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    path.unlink()
    path.with_suffix(_SHARE_SUFFIX).unlink()


def spooled_shares(spool: Path) -> float:
    """How many videos' worth of work waits in the spool."""
    return sum(float(note.read_text() or 0) for note in spool.glob(f"*{_SHARE_SUFFIX}"))
