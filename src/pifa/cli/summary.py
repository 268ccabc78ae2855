"""What a job says of itself when it resumes, and when it ends."""

from pifa.batch.finding import PassedOver
from pifa.batch.resume import Resumed
from pifa.batch.run import Tally
from pifa.writers.format import Format


def resuming_message(format: Format, resumed: Resumed | None) -> str:
    if resumed is None:
        return f"{format.place}: there is nothing to resume, so the job starts anew"
    message = (
        f"resuming {format.place}: {resumed.done:,} of {len(resumed.is_done):,} files are done"
    )
    again = {"changed": resumed.changed, "failed or were unfinished": resumed.failed}
    if causes := [f"{count:,} that {cause}" for cause, count in again.items() if count]:
        message += f". Doing again {' and '.join(causes)}"
    return message


def closing_count(tally: Tally, resumed: Resumed | None, passed_over: PassedOver) -> str:
    counts = {"file": tally.files, "face": tally.faces, "error": tally.errors}
    message = ", ".join(_counted(count, noun) for noun, count in counts.items())
    if resumed and resumed.done:
        message += f", with {_counted(resumed.done, 'file')} done before"
    if passed_over.counts:
        reasons = (
            f"{count:,} {reason} ({passed_over.examples[reason]}{' and others' * (count > 1)})"
            for reason, count in passed_over.counts.most_common()
        )
        message += f". Passed over {passed_over.counts.total():,}: {'; '.join(reasons)}"
    return message


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
