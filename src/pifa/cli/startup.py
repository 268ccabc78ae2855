"""Getting a process ready to align. For one photo this is nearly all of the time."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module

from pifa.cli.messages import say


def limit_blas_threads() -> None:
    """Before NumPy is imported. No job multiplies large matrices, so BLAS need start no threads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def start_runtime(explain: bool = True, has_spare_core: bool = False) -> None:
    """Load the compiler and the aligner, and say so if anything then has to be compiled."""
    # What the imports make lives to the end: collecting among it, now or at exit, is waste.
    gc.disable()
    import_module("pifa.aligner")
    gc.freeze()
    gc.enable()
    if explain:
        explain_compiling()
    if has_spare_core:
        _on_compiling(first=_start_rehearsal)


def explain_compiling() -> None:
    notice = "first run: compiling for this CPU takes a few seconds. Later runs skip it."
    _on_compiling(first=lambda: say(notice))


def _on_compiling(first: Callable[[], None]) -> None:
    """Call `first` when the first kernel turns out not to be in the cache."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        has_started = False

        def on_start(self, _: object) -> None:
            if not self.has_started:
                first()
            self.has_started = True

        def on_end(self, _: object) -> None:
            gc.freeze()  # most of what the compiler makes lives to the end too

    event.register("numba:compile", Listener())


def _start_rehearsal() -> None:
    """It only fills the cache. What it has not finished in time, this process compiles itself."""
    from subprocess import DEVNULL, Popen

    # With -P, no module is imported from the working folder.
    command = sys.executable, "-P", "-m", "pifa.cli.rehearsal"
    rehearsal = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
    atexit.register(rehearsal.wait)
    atexit.register(rehearsal.kill)
