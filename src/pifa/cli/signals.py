"""Stopping a command cleanly: every stop signal acts as one Ctrl-C."""

import math
import signal
import sys
import threading
import time
from typing import Any

from pifa.storage.interrupts import STOP_SIGNALS

# In seconds.
_GRACE = 2.0  # in which further signals are ignored, while the command finishes its files
_RETRY_AFTER = 0.05


class _Stopped(KeyboardInterrupt):
    """After a plain KeyboardInterrupt in an `eval`, Python ends by SIGINT even if it was caught."""


class StopSignals:
    """In its block they raise a KeyboardInterrupt. A signal that `nohup` ignores stays ignored."""

    def __enter__(self) -> None:
        self._received, self._raised_at = False, -math.inf
        self._numbers = [n for n in STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN]
        for number in self._numbers:
            signal.signal(number, self._interrupt)
        sys.unraisablehook = self._interrupt_again

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for number in self._numbers:  # there is nothing left to stop
            signal.signal(number, signal.SIG_IGN)
        if failure and self._received:  # a library may have made another error of the interrupt
            raise _Stopped

    def _interrupt(self, *_: object) -> None:
        if time.monotonic() - self._raised_at > _GRACE:
            self._received, self._raised_at = True, time.monotonic()
            raise _Stopped

    def _interrupt_again(self, unraisable: Any) -> None:
        """An interrupt is lost if it falls in a destructor, or in a callback of the compiler."""
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            self._raised_at = -math.inf
            threading.Timer(_RETRY_AFTER, signal.raise_signal, self._numbers[:1]).start()
        elif not self._received:  # objects that were stopped half made may fail to go quietly
            sys.__unraisablehook__(unraisable)
