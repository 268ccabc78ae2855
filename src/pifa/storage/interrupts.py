"""Putting off the signals that stop a program, until a file is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    if hasattr(signal, name)
)
"""Ctrl-C, a batch system's end of a job, a closed terminal, Ctrl-\\ and Windows' Ctrl-Break."""


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Run a block to its end. The first stop signal that came meanwhile is then raised again."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python interrupts no other thread
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in STOP_SIGNALS
        if signal.getsignal(number) is not None  # a handler from C could not be put back
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
