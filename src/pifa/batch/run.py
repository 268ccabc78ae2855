"""A whole job: from its sources to its output."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from pifa.batch.job import Entry, Job, failure
from pifa.batch.job_output import FINISHED, STOPPED, JobOutput
from pifa.batch.ordered import Outcomes, in_order
from pifa.batch.source import Source
from pifa.batch.tasks import spooled_shares
from pifa.batch.work import entries
from pifa.batch.workers import LocalWorkers, Workers
from pifa.errors import UnwritableError
from pifa.storage.files import make_folder
from pifa.storage.paths import COMPANION_MARK, companion

_TASKS_A_WORKER = 16  # at least, so that the workers end at about the same time
_BYTES_A_TASK = 2**24  # of crops, which travel to the main process in memory


@dataclass
class Tally:
    """What this run has written."""

    files: int = 0
    faces: int = 0
    errors: int = 0


@dataclass(frozen=True)
class Run:
    job: Job
    output: JobOutput
    tally: Tally
    on_progress: Callable[[float], None]
    """Is told how many files' worth of work this run has done."""
    on_error: Callable[[str], None]

    def here(self, sources: Iterable[Source]) -> None:
        """Do the work in this process."""
        self._write(self._outcomes_here(sources))

    def on_workers(
        self, workers: Workers, sources: Iterable[Source], count: int, has_videos: bool
    ) -> None:
        images_a_task = 1 + min(
            count // (_TASKS_A_WORKER * workers.count),
            _BYTES_A_TASK // max(self.job.format.file_bytes, 1),
            workers.largest_task - 1,
        )
        with ExitStack() as stack:
            spool = self._make_spool(workers, stack) if has_videos else Path()
            stack.callback(workers.close)  # before the spool goes

            def on_wait() -> None:
                self.on_progress(self.tally.files + (spooled_shares(spool) if has_videos else 0))

            named = map(self.output.named, sources)
            self._write(in_order(self.job, named, images_a_task, workers, spool, on_wait))

    def _outcomes_here(self, sources: Iterable[Source]) -> Outcomes:
        for source in map(self.output.named, sources):
            with closing(entries(self.job, source)) as outcome:
                yield source, outcome

    def _write(self, outcomes: Outcomes) -> None:
        with closing(outcomes):
            try:
                for source, outcome in outcomes:
                    self._write_source(source, outcome)
                self.output.close(FINISHED)
            finally:
                self.output.close(STOPPED)

    def _write_source(self, source: Source, outcome: Iterable[Entry]) -> None:
        last = None
        try:
            for entry in outcome:
                self._put(source, entry)
                last = entry
        except UnwritableError as error:
            self._put(source, failure(self.job, source, f"{source.path}: {error}", after=last))
        self.output.end_source()
        self.tally.files += 1

    def _put(self, source: Source, entry: Entry) -> None:
        self.output.put(source, entry)
        self.tally.faces += entry.faces
        if entry.error:
            self.tally.errors += 1
            self.on_error(entry.error)
        self.on_progress(self.tally.files + entry.share)

    def _make_spool(self, workers: Workers, stack: ExitStack) -> Path:
        """Where videos' results wait for their turn. A cluster shares no temporary folder."""
        if file := self.job.format.file:
            folder = companion(file, "videos")
            shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
            make_folder(folder)
        else:
            within = None if isinstance(workers, LocalWorkers) else Path.cwd()
            folder = Path(tempfile.mkdtemp("videos", COMPANION_MARK, within))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder
