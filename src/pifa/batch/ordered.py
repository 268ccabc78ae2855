"""Sources spread over workers, and their entries back in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from pifa.batch.job import Entry, Job, failure
from pifa.batch.source import Source
from pifa.batch.tasks import run_task, spooled_entries
from pifa.batch.workers import Pending, Workers
from pifa.errors import PifaError

Outcomes = Generator[tuple[Source, Iterable[Entry]], None, None]
"""Each source with its entries, in the order of the inputs."""

_TASKS_AHEAD = 4  # for each worker, so that none waits while memory stays flat
_MOST_CRASHES = 8  # in a row, after which the files cannot be to blame


class _Task(NamedTuple):
    sources: list[Source]
    pending: Pending
    is_retry: bool


def in_order(
    job: Job,
    sources: Iterable[Source],
    images_a_task: int,
    workers: Workers,
    spool: Path,
    on_wait: Callable[[], None],
) -> Outcomes:
    """`on_wait` is called every second in which no source is ready."""
    groups, crashes = _grouped(sources, images_a_task), 0
    running: deque[_Task] = deque()

    def start(group: list[Source], is_retry: bool = False) -> _Task:
        return _Task(group, workers.submit(run_task, job, group, spool), is_retry)

    while True:
        room = max(_TASKS_AHEAD * workers.count - len(running), 0)
        running.extend(map(start, islice(groups, room)))
        if not running:
            return
        task = running.popleft()
        try:
            outcomes = task.pending.result(timeout=1)
        except TimeoutError:
            running.appendleft(task)
            on_wait()
        except ChildProcessError:
            if not task.is_retry:  # one at a time now, to find the file, if a file was to blame
                retries = [start([source], is_retry=True) for source in task.sources]
                running.extendleft(reversed(retries))
                continue
            if (crashes := crashes + 1) == _MOST_CRASHES:
                raise PifaError("the workers keep dying. Is there memory for so many?") from None
            (source,) = task.sources
            yield source, [failure(job, source, f"{source.path}: the worker crashed on it, twice")]
        else:
            crashes = 0
            for source, outcome in zip(task.sources, outcomes, strict=True):
                yield source, spooled_entries(outcome) if isinstance(outcome, Path) else outcome


def _grouped(sources: Iterable[Source], images_a_task: int) -> Iterator[list[Source]]:
    """A task is one video, or several images."""
    for are_videos, run in groupby(sources, lambda source: source.is_video):
        while group := list(islice(run, 1 if are_videos else images_a_task)):
            yield group
