"""The workers of a user's Dask cluster."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pifa.errors import OptionError, PifaError
from pifa.extras import require_extra

log = logging.getLogger(__name__)

_GONE = "the scheduler is gone. What was written is kept, for --resume"
# In seconds.
_PATIENCE = 10  # with a scheduler that does not answer
_RECOUNT_EVERY = 5


class ClusterWorkers:
    """Dask itself gives a dead worker's tasks to others, until one has killed several."""

    largest_task = 256  # each costs the scheduler and the worker several milliseconds

    def __init__(self, address: str) -> None:
        require_extra("cluster", "--scheduler")
        import dask.config
        from distributed import Client

        # These log each fault, which is raised as well.
        for name in "distributed", "distributed.client", "tornado", "asyncio":
            logging.getLogger(name).setLevel(logging.CRITICAL)
        dask.config.set({"distributed.comm.timeouts.connect": _PATIENCE})
        try:
            self._client = Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OptionError(f"{address}: no Dask scheduler answers there ({error})") from error
        self._address, self._threads, self._counted_at = address, -1, -math.inf

    @property
    def count(self) -> int:
        """Their threads, counted again now and then, as workers come and go."""
        if time.monotonic() - self._counted_at > _RECOUNT_EVERY:
            with _asking_scheduler():
                threads = sum(self._client.nthreads().values())
            if threads == 0 and self._threads != 0:
                cause = "no worker is left" if self._threads > 0 else "there is no worker yet"
                log.warning("%s: %s. Waiting for one to join", self._address, cause)
            self._threads, self._counted_at = threads, time.monotonic()
        return max(self._threads, 1)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "_Pending":
        # As one callable, or Dask would search every argument for tasks to run.
        with _asking_scheduler():
            return _Pending(self._client.submit(partial(function, *arguments), pure=False))

    def close(self) -> None:
        with suppress(PifaError), _asking_scheduler():
            self._client.close()


class _Pending:
    def __init__(self, future: Any) -> None:
        self._future = future

    def result(self, timeout: float) -> Any:
        from distributed import KilledWorker

        try:
            return self._future.result(timeout)
        except KilledWorker as error:
            raise ChildProcessError from error
        except Exception as error:
            if isinstance(error, TimeoutError) or self._future.status == "error":
                raise  # it is not ready, or the task itself raised this
            raise PifaError(_GONE) from error


@contextmanager
def _asking_scheduler() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # what Dask raises depends on the moment at which it died
        raise PifaError(_GONE) from error
