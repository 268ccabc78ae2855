"""Running the job of `pifa align` or `pifa crop`."""

import os
import signal
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import typer

from pifa.cli.messages import job_progress, say
from pifa.cli.startup import start_runtime
from pifa.errors import OptionError

if TYPE_CHECKING:
    from pifa.batch.sources import Sources
    from pifa.batch.work import Entry, Job, Settings
    from pifa.batch.workers import Workers
    from pifa.geometry.scheme import Scheme

_IMAGES_A_WORKER = 12  # for fewer, it is not worth starting


class Run(NamedTuple):
    inputs: list[str]
    boxes: Path | None
    jobs: int | None
    scheduler: str | None
    resume: bool


def settings_of(
    model: str, min_face: float, view_selection: Literal["3d", "2d"] = "3d", smooth: bool = True
) -> tuple["Settings", "Scheme"]:
    """With no compiler loaded, which the main process of many workers never needs."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no job multiplies large matrices
    from pifa.batch.work import Settings, digest_of
    from pifa.geometry.scheme import Scheme
    from pifa.models import find_model, shipped_models
    from pifa.storage.archive import blaming_model, read_archive

    with blaming_model(path := find_model(model)):
        scheme = Scheme.from_dict(read_archive(path).card["scheme"])
    model = model if model in shipped_models() else str(path.absolute())
    return Settings(model, digest_of(model), min_face, view_selection, smooth), scheme


def run(job: "Job", options: Run) -> None:
    """Exits with 1 if any source failed."""
    from pifa.batch.resume import resume_point
    from pifa.batch.run import run_job
    from pifa.cli.listing import list_sources
    from pifa.storage.files import refuse_existing
    from pifa.writers.format import Resumable

    resumable = isinstance(job.format, Resumable) and job.format.stream
    if not options.resume:
        advice = f"{'--resume ' * bool(resumable)}or --overwrite"
        refuse_existing(job.format.stream, job.format.overwrite, advice)
    job, sources = list_sources(job, options.inputs, options.boxes)
    if sources.cameras and (sources.count > 1 or options.scheduler or options.resume):
        raise OptionError("a camera must be the only input, with no --scheduler or --resume")
    resumed = resume_point(job, sources) if options.resume else None
    skipped, counts = (
        resumed.done if resumed else 0,
        Counter(error=resumed.errors if resumed else 0),
    )
    to_terminal = job.format.stream is None and sys.stdout.isatty()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as a batch system ends a job
    try:
        with ExitStack() as stack:
            if workers := _workers(options, sources, skipped):
                stack.callback(workers.close)
            else:
                start_runtime()
                job = job._replace(decoder_threads=0 if options.jobs is None else options.jobs)
            show = stack.enter_context(
                job_progress(skipped, sources.count, not (to_terminal or sources.cameras))
            )

            def tell(done: int, more: float, entry: "Entry | None") -> None:
                counts["file"] = done - skipped
                show(done + more)
                if entry:
                    counts.update(face=entry.faces, error=bool(entry.error))
                    if entry.error:
                        say(entry.error)

            run_job(job, sources, workers, resumed, tell)
    except KeyboardInterrupt:
        advice = ". Add --resume to go on" if resumable and not sources.cameras else ""
        say(f"stopped after {_summary(counts, skipped)}{advice}")
        raise typer.Exit(130) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at its exit
        raise typer.Exit(141) from None
    say(_summary(counts, skipped))
    raise typer.Exit(int(counts["error"] > 0))


def _workers(options: Run, sources: "Sources", skipped: int) -> "Workers | None":
    from pifa.batch.cluster import ClusterWorkers
    from pifa.batch.workers import LocalWorkers, usable_cores

    if options.scheduler:
        return ClusterWorkers(options.scheduler)
    left = sources.count - skipped
    worthwhile = left if options.jobs else sources.videos + left // _IMAGES_A_WORKER
    count = min(options.jobs or usable_cores(), worthwhile, left)
    return LocalWorkers(count, start_runtime) if count > 1 else None


def _summary(counts: Counter[str], skipped: int) -> str:
    parts = (
        f"{counts[noun]:,} {noun}{'s' * (counts[noun] != 1)}" for noun in ("file", "face", "error")
    )
    return ", ".join(parts) + (f", with {skipped:,} files done before" if skipped else "")
