"""Pose-invariant 3D face alignment: landmarks, their visibility and head pose, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from pifa.errors import (
    BoxError,
    DataError,
    ImageError,
    ModelError,
    OptionError,
    OutputError,
    PifaError,
)

if TYPE_CHECKING:
    from pifa.aligner import Aligner
    from pifa.evaluation.measuring import evaluate
    from pifa.face import Face, Pose
    from pifa.labels import Labels
    from pifa.model import Model
    from pifa.readers.labels import read_labels
    from pifa.training.train import train

__all__ = [
    "Aligner",
    "BoxError",
    "DataError",
    "Face",
    "ImageError",
    "Labels",
    "Model",
    "ModelError",
    "OptionError",
    "OutputError",
    "PifaError",
    "Pose",
    "evaluate",
    "read_labels",
    "train",
]

# Imported on first use, so that `import pifa` and `pifa --help` load no compiler and no runtime.
_HOMES = {
    "Aligner": "aligner",
    "Face": "face",
    "Labels": "labels",
    "Model": "model",
    "Pose": "face",
    "evaluate": "evaluation.measuring",
    "read_labels": "readers.labels",
    "train": "training.train",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pifa' has no attribute {name!r}")
    return getattr(import_module(f"pifa.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
