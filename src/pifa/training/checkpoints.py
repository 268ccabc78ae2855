"""Where a run keeps its state, so that only the same run goes on from it."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

from pifa.errors import OutputError
from pifa.models import CHECKPOINT_SUFFIX
from pifa.storage.files import make_folder


def checkpoint_files(
    folder: str | os.PathLike[str] | None, *run: object
) -> Callable[[str], Path | None]:
    """Each stage's file. Its name depends on `run`: all the settings and the data."""
    if folder is None:
        return lambda _: None
    make_folder(Path(folder))
    digest = hashlib.sha256()
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.fast = True  # by value alone, and with no copy kept of what was written
    pickler.dump((version("pifa"), run))
    return lambda stage: Path(folder, f"{digest.hexdigest()[:12]}-{stage}{CHECKPOINT_SUFFIX}")


@contextmanager
def resuming(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # NumPy's and PyTorch's readers share no narrower base
        raise OutputError(f"{checkpoint}: is damaged. Delete it to start again") from error
