"""Letting one process at a time write an output."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pifa.errors import OutputError
from pifa.storage.files import writing
from pifa.storage.paths import companion


@contextmanager
def locked(output: Path) -> Iterator[None]:
    """Hold the output's lock, or raise an OutputError. The system frees a killed process's lock."""
    from filelock import FileLock, Timeout

    path = companion(output, "lock")
    lock = FileLock(path, timeout=0, thread_local=False)
    with writing(output), suppress(Timeout):
        lock.acquire()
    try:
        # A lock on a file that its last holder has just removed would keep nobody out.
        if not (lock.is_locked and path.exists()):
            raise OutputError(f"{output}: another job or Writer is writing it")
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, releasing the lock removes the file
                path.unlink()
    finally:
        lock.release()
