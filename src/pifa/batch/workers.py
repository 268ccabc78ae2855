"""Worker processes on this machine.

Each has its own pipe and thread, so that one which dies takes no other's task with it. The pools
of libraries are as fast, but do not do that. When a worker of loky 3.7 or of the standard library
dies, every task fails. Pebble 5.2 breaks when its idle workers are killed. And the workers of both
work on after a `kill -9` of the main process.
"""

import math
import multiprocessing
import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

_SPAWN = multiprocessing.get_context("spawn")  # thread pools do not survive a fork


class Pending(Protocol):
    def result(self, timeout: float) -> Any:
        """Raises a TimeoutError, or a ChildProcessError if the worker died over it."""


class Workers(Protocol):
    largest_task: int
    """The most images that one task should hold."""

    @property
    def count(self) -> int:
        """How many tasks can run at once."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending: ...

    def close(self) -> None: ...


def usable_cores() -> int:
    """How many this process may use. A container may see many more than it is given."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


class LocalWorkers:
    largest_task = 64

    def __init__(self, count: int, prepare: Callable[[bool], None]) -> None:
        """Each worker first calls `prepare`, with whether it is the one that may print notices."""
        self.count, self._threads = count, ThreadPoolExecutor(count)
        self._all = [_Worker(prepare, i == 0) for i in range(count)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._all:
            self._idle.put(worker)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._call, function, arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.stop()

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        worker = self._idle.get()
        try:
            return worker.call(function, arguments)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, prepare: Callable[[bool], None], first: bool) -> None:
        self._prepare, self._stopped, self._lock = prepare, False, threading.Lock()
        self._start(first)

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            self._pipe.send((function, arguments))
            answer = self._pipe.recv()
        except (EOFError, OSError) as error:
            with self._lock:
                if not self._stopped:
                    self._start(first=False)
            raise ChildProcessError from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._process.kill()
        self._process.join()

    def _start(self, first: bool) -> None:
        self._pipe, far_end = _SPAWN.Pipe()
        self._process = _SPAWN.Process(
            target=_serve, args=(far_end, self._prepare, first), daemon=True
        )
        with _ignoring_interrupts():
            self._process.start()
        far_end.close()


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """A process inherits this, so Ctrl-C reaches only the main one, even while a worker starts."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _serve(pipe: Connection, prepare: Callable[[bool], None], first: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    prepare(first)
    with suppress(EOFError, OSError):
        while True:
            function, arguments = pipe.recv()
            try:
                answer = function(*arguments)
            except Exception as error:
                error.add_note(traceback.format_exc())
                answer = error
            pipe.send(answer)


def _end_with_parent() -> None:
    """After a `kill -9` of the job, no worker may go on writing drawings or spooled results."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
