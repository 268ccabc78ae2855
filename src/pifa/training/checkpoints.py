"""Where a run keeps its state, so that only the same run goes on from it."""

import hashlib
import logging
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from pifa.errors import OutputError
from pifa.models import CHECKPOINT_SUFFIX
from pifa.outputs import LAYER_OUTPUTS
from pifa.storage.files import make_folder
from pifa.version import VERSION

log = logging.getLogger(__name__)

CheckpointFiles = Callable[[str], Path | None]
"""Gives the checkpoint file of the stage that it is named, or None if a run keeps none."""


def checkpoint_files(folder: str | os.PathLike[str] | None, *run: object) -> CheckpointFiles:
    """Name each stage's file after a hash of `run`, which holds all the options and the data."""
    if folder is None:
        return lambda _: None
    make_folder(Path(folder))
    prefix = _fingerprint((VERSION, LAYER_OUTPUTS, run))
    if any(not file.name.startswith(prefix) for file in Path(folder).glob(f"*{CHECKPOINT_SUFFIX}")):
        log.warning(
            "%s: holds checkpoints of other data, options or another version. They are not used.",
            folder,
        )
    return lambda stage: Path(folder, f"{prefix}-{stage}{CHECKPOINT_SUFFIX}")


@contextmanager
def resuming(checkpoint: Path) -> Iterator[None]:
    """Wrap the reading of a checkpoint, to say that the run resumes or that the file is damaged."""
    try:
        yield
    except Exception as error:  # NumPy's and PyTorch's readers share no narrower base
        raise OutputError(f"{checkpoint}: is damaged. Delete it to start again") from error
    log.info("Resuming from %s.", checkpoint)


def _fingerprint(value: object) -> str:
    digest = hashlib.sha256()
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
    # Without its memo, pickle writes equal values alike and keeps no copy of the photos.
    pickler.fast = True
    pickler.dump(value)
    return digest.hexdigest()[:12]
