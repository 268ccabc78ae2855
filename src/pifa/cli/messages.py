"""What the commands tell the user. All of it goes to stderr, and only results to stdout."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")

_LINE_EVERY = 15.0  # seconds between lines of progress, where there is no terminal for a bar


def say(message: str) -> None:
    # A file's name may hold control characters, which a terminal would obey. Lists are indented.
    parts = (
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in part)
        for part in message.split("\n  ")
    )
    with suppress(OSError):  # a terminal that has closed must not cost the job its last steps
        print("pifa: " + "\n  ".join(parts), file=sys.stderr, flush=True)


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def say_what_is_logged() -> None:
    log = logging.getLogger("pifa")
    log.handlers = [_Sayer()]
    log.setLevel(logging.INFO)


def with_progress(
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterator[Item]:
    """The items, with a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total, description=description)


@contextmanager
def job_progress(done: int, total: int, shown: bool) -> Iterator[Callable[[float], None]]:
    """A bar with the time left or, without a terminal, a line now and then.

    `done` files were done before. The callback takes how many more are.
    """
    if shown and sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TaskProgressColumn()
        left = progress.TimeRemainingColumn(), "left"
        with progress.Progress(
            *columns, *left, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task("", total=total, completed=done)
            yield lambda more: bar.update(task, completed=done + more)
        return
    started = last_line = time.monotonic()

    def on_progress(more: float) -> None:
        nonlocal last_line
        if shown and more > 0 and (now := time.monotonic()) - last_line > _LINE_EVERY:
            seconds, last_line = (now - started) * (total - done - more) / more, now
            say(f"{(done + more) / total:.0%} done, {timedelta(seconds=round(seconds))} left")

    yield on_progress


@contextmanager
def training_progress() -> Iterator[Callable[[str, float, float | None], None]]:
    """A bar with the stage and its error or, without a terminal, a line now and then."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task, last_stage, last_line = bar.add_task("Reading the labels", total=None), "", 0.0

        def on_progress(stage: str, share: float, error: float | None) -> None:
            nonlocal last_stage, last_line
            text = stage if error is None else f"{stage}, validation error {error:.2f}%"
            if stage != last_stage:
                bar.reset(task, total=1)
            bar.update(task, description=text, completed=share)
            if bar.disable and (stage != last_stage or time.monotonic() - last_line > _LINE_EVERY):
                say(f"{text}: {share:.0%} done")
                last_line = time.monotonic()
            last_stage = stage

        yield on_progress
