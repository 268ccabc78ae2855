"""Where an interrupted job goes on. The output itself tells, so it can never disagree."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pifa.batch.sources import Source
from pifa.batch.work import Job
from pifa.errors import OptionError, OutputError, blaming
from pifa.writers.format import Resumable


def beside(output: Path, suffix: str) -> Path:
    """A hidden place that an unfinished job keeps next to its output."""
    return output.with_name(f".{output.name[:200]}.{suffix}")


class Resumed(NamedTuple):
    done: int = 0
    """Sources."""
    errors: int = 0
    keep: int = 0
    """The bytes of the output that are theirs."""
    unchecked: bytes = b""
    """How the next source's results began, if nothing else tells that the options are the same."""


def signature(job: Job) -> str:
    """What must be the same in both runs."""
    format = replace(job.format, place=None, overwrite=False, folder=Path())
    return repr((job.settings._replace(model=""), format))


def refusal(
    path: Path, cause: object = "it was begun with another model, or other options"
) -> OutputError:
    return OutputError(f"{path}: cannot be resumed: {cause}")


def resume_point(job: Job, sources: Iterable[Source]) -> Resumed:
    """The last source in the output may lack faces or frames, so it is done again."""
    format, path = job.format, job.format.stream
    if not (path and isinstance(format, Resumable)) or path.is_char_device():
        raise OptionError("--resume needs an --output of JSON lines, CSV or a folder of files")
    if not path.is_file():
        return Resumed()
    note = own.read_text("utf-8") if (own := beside(path, "job")).exists() else ""
    if note not in ("", signature(job)):
        raise refusal(path)
    wanted, point, begun, errors, read, checked = iter(sources), Resumed(), 0, 0, 0, 0
    with path.open("rb") as file:
        with blaming(path, OutputError, "cannot be resumed"):
            for record in format.records(file):
                if record.first:
                    source = next(wanted, None)
                    if not source or format.spelled(source.path) != record.source:
                        cause = f"the inputs have {source.path}" if source else "the inputs end"
                        raise refusal(
                            path, f"its file {begun + 1} is {record.source}, where {cause}"
                        )
                    point, begun = Resumed(begun, errors, read), begun + 1
                    checked = 0 if note or record.failed else record.length
                read, errors = read + record.length, errors + record.failed
        file.seek(point.keep)
        return point._replace(unchecked=file.read(checked))
