"""Timing calls and processes. Linux only."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

PIFA = sys.executable, "-m", "pifa"
MEGABYTES_PER_KIB = 1024 / 1e6


def in_turns(*calls: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each one's median seconds. They take turns, as a shared machine's speed drifts."""
    times = [[] for _ in calls]
    for _ in range(rounds):
        for of_call, call in zip(times, calls, strict=True):
            started = time.perf_counter()
            call()
            of_call.append(time.perf_counter() - started)
    return [statistics.median(of_call) for of_call in times]


def processes(*commands: list, rounds: int = 5, **environment: str) -> np.ndarray:
    """Each one's median seconds and peak megabytes, in turns."""
    measured = []
    for command in commands * rounds:
        timed = ["/usr/bin/time", "--format=%e %M", *map(str, command)]
        done = subprocess.run(timed, env=os.environ | environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        measured.append([float(value) for value in done.stderr.split()[-2:]])
    return np.median(np.reshape(measured, (rounds, -1, 2)), axis=0) * (1, MEGABYTES_PER_KIB)


def in_new_process(job: Callable[..., Any], *arguments: object) -> Any:
    """Run a job apart, so that `peak_gigabytes` there tells of it alone."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(job, *arguments).result()


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MEGABYTES_PER_KIB / 1000


def use_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
