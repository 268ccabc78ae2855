"""Getting a process ready to align. For one photo this is nearly all of the time."""

import gc
import os
from importlib import import_module

from pifa.cli.messages import say


def limit_blas_threads() -> None:
    """Before NumPy is imported. No job multiplies large matrices, so BLAS need start no threads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def start_runtime(explain: bool = True) -> None:
    """Load the compiler and the aligner, and say so if anything then has to be compiled."""
    # What the imports make lives to the end: collecting among it, now or at exit, is waste.
    gc.disable()
    import_module("pifa.aligner")
    gc.freeze()
    gc.enable()
    if explain:
        explain_compiling()


def explain_compiling() -> None:
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                say("first run: compiling for this CPU takes a few seconds. Later runs skip it.")
            self.said = True

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())
