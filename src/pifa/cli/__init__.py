"""The `pifa` command. Each module imports what it needs when it runs, so that help is quick."""

import errno
import os
import sys

from pifa.cli.statuses import EXIT_INTERRUPTED
from pifa.errors import PifaError


def main() -> None:
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115 (it was closed)
    try:
        # All imports are in here, so that even a Ctrl-C among them is quiet.
        from pifa.cli.signals import StopSignals

        with StopSignals():
            _run_command()
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    finally:
        _drop_unwritable_output()


def _run_command() -> None:
    from pifa.cli.app import app
    from pifa.cli.messages import say, say_what_is_logged

    say_what_is_logged()
    try:
        app(prog_name="pifa")
    except (PifaError, OSError) as error:
        say(str(error))
        sys.exit(1)


def _drop_unwritable_output() -> None:
    """Python flushes both streams at its exit, and would complain of a pipe that is closed."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if error.errno == errno.ENOSPC:
                sys.exit(f"pifa: the standard output cannot be written: {error.strerror}")
