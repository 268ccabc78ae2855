"""Timing calls and processes. Linux only."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

PIFA = sys.executable, "-m", "pifa"


def in_turns(*calls: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each one's median seconds. They take turns, as a shared machine's speed drifts."""
    times = [[] for _ in calls]
    for _ in range(rounds):
        for own, call in zip(times, calls, strict=True):
            started = time.perf_counter()
            call()
            own.append(time.perf_counter() - started)
    return [statistics.median(own) for own in times]


def processes(*commands: list, rounds: int = 5, **environment: str) -> np.ndarray:
    """Each one's median seconds and peak megabytes, in turns."""
    measured = []
    for command in commands * rounds:
        timed = ["/usr/bin/time", "--format=%e %M", *map(str, command)]
        done = subprocess.run(timed, env=os.environ | environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        measured.append([float(value) for value in done.stderr.split()[-2:]])
    return np.median(np.reshape(measured, (rounds, -1, 2)), axis=0) * (1, 1024 / 1e6)


def use_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
