"""Running the job of `pifa align`, `pifa crop` or `pifa blur`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

import typer

from pifa.batch.cluster import ClusterWorkers
from pifa.batch.job import FaceOptions, Job, sha256_of
from pifa.batch.job_output import STOPPED, JobOutput
from pifa.batch.resume import Resumed, plan_resume, was_killed
from pifa.batch.run import Run, Tally
from pifa.batch.workers import LocalWorkers, Workers, usable_cores
from pifa.cli.listing import Listing, list_sources
from pifa.cli.messages import job_progress, say
from pifa.cli.startup import start_runtime
from pifa.cli.statuses import EXIT_CLOSED_PIPE, EXIT_INTERRUPTED
from pifa.cli.summary import closing_count, resuming_message
from pifa.errors import OptionError, OutputError
from pifa.geometry.scheme import Scheme
from pifa.models import find_model, shipped_models
from pifa.storage.archive import blaming_model, read_archive
from pifa.storage.files import refuse_existing
from pifa.writers.claim import claiming
from pifa.writers.copies import Copies, CopyFiles, staging_folder
from pifa.writers.format import Format
from pifa.writers.per_face import PerFace
from pifa.writers.record import Record

_IMAGES_A_WORKER = 12  # for fewer, it is not worth starting


class RunOptions(NamedTuple):
    """The options that the commands hand on as they are."""

    inputs: list[str]
    boxes: Path | None
    jobs: int | None
    scheduler: str | None
    resume: bool


def face_options(
    model: str,
    min_face: float,
    min_score: float,
    view_selection: Literal["3d", "2d"] = "3d",
    smooth: bool = True,
) -> FaceOptions:
    model = model if model in shipped_models() else str(find_model(model).absolute())
    with blaming_model(find_model(model)):
        return FaceOptions(model, sha256_of(model), min_face, min_score, view_selection, smooth)


def scheme_of(model: str) -> Scheme:
    """From the card alone: the main process of many workers never loads the model."""
    with blaming_model(path := find_model(model)):
        return Scheme.from_dict(read_archive(path).card["scheme"])


def run_job(job: Job, options: RunOptions) -> None:
    """Exits with 1 if any source failed."""
    format = job.format
    if options.resume and not format.file:
        raise OptionError("--resume needs an --output that is a file, or a folder of files")
    with ExitStack() as stack:
        claim = stack.enter_context(claiming(format, needs_record=True))
        record, face_files = claim.record, claim.face_files
        _check_older_output(format, record, options.resume)
        if isinstance(format, Copies) and record:
            face_files = CopyFiles(format, record)
            stack.enter_context(staging_folder(format))

        listing = list_sources(job, options.inputs, options.boxes, face_files)
        sources = listing.sources
        if sources.cameras and (sources.count > 1 or options.scheduler or options.resume):
            raise OptionError("a camera must be the only input, with no --scheduler or --resume")
        resumed = None
        if options.resume and record:
            resumed = plan_resume(listing.job, sources, record, face_files)
            say(resuming_message(format, resumed))
        if resumed and resumed.is_final:
            say(closing_count(Tally(), resumed, listing.passed_over))
            return

        output = JobOutput(listing.job, record, face_files)
        stack.callback(output.close, STOPPED)
        if resumed:
            output.resume()
        else:
            output.start(sources)
        tally = _work_and_report(listing, options, resumed, output)
    raise typer.Exit(int(tally.errors > 0))


def _check_older_output(format: Format, record: Record | None, resume: bool) -> None:
    advice = "--resume or --overwrite"
    earlier = record and record.fact("settings")
    # The files of each have their photos' names, and each would replace or delete the other's.
    if earlier and (earlier["format"] == Copies.name) != isinstance(format, Copies):
        raise OutputError(f"{format.place}: is another command's. Give this job a place of its own")
    refuse_existing(format.target, format.overwrite or resume, advice)
    if resume or not (format.file and record):
        return
    if was_killed(format.file, record) and not format.overwrite:
        raise OutputError(f"{format.file}: a killed job has results for it. Give {advice}")
    if isinstance(format, PerFace) and format.file.exists() and record.is_new:
        say(
            f"{format.folder}: has no record, so files of the earlier run may stay. Go by the index"
        )


def _work_and_report(
    listing: Listing, options: RunOptions, resumed: Resumed | None, output: JobOutput
) -> Tally:
    format, tally = listing.job.format, Tally()
    try:
        _work(listing, options, resumed, output, tally)
    except KeyboardInterrupt:
        output.close(STOPPED)
        advice = ". Add --resume to go on" if format.file and not listing.sources.cameras else ""
        say(f"stopped after {closing_count(tally, resumed, listing.passed_over)}{advice}")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    except BrokenPipeError:
        raise typer.Exit(EXIT_CLOSED_PIPE) from None
    if output.kept_older:
        say(f"{format.place}: is left as it was, since no input could be read")
    say(closing_count(tally, resumed, listing.passed_over))
    return tally


def _work(
    listing: Listing, options: RunOptions, resumed: Resumed | None, output: JobOutput, tally: Tally
) -> None:
    job, sources = listing.job, listing.sources
    done = resumed.done if resumed else 0
    left = (source for source in sources if not (resumed and resumed.is_done[source.position]))
    prints_results = job.format.target is None and sys.stdout.isatty()
    with ExitStack() as stack:
        workers = _start_workers(options, sources.count - done, sources.videos)
        if workers:
            stack.callback(workers.close)
        elif done < sources.count:
            start_runtime(has_spare_core=(options.jobs or usable_cores()) > 1)
            job = job._replace(decoder_threads=options.jobs or 0)
        progress = job_progress(done, sources.count, not (prints_results or sources.cameras))
        run = Run(job, output, tally, on_progress=stack.enter_context(progress), on_error=say)
        if workers:
            run.on_workers(workers, left, sources.count - done, has_videos=sources.videos > 0)
        else:
            run.here(left)


def _start_workers(options: RunOptions, files: int, videos: int) -> Workers | None:
    if options.scheduler:
        return ClusterWorkers(options.scheduler)
    worthwhile = files if options.jobs else videos + files // _IMAGES_A_WORKER
    count = min(options.jobs or usable_cores(), worthwhile, files)
    return LocalWorkers(count, start_runtime) if count > 1 else None
