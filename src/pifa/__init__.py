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
    from pifa.evaluation.aflw2000 import evaluate
    from pifa.face import Face, Pose
    from pifa.model import Model

__all__ = [
    "Aligner",
    "BoxError",
    "DataError",
    "Face",
    "ImageError",
    "Model",
    "ModelError",
    "OptionError",
    "OutputError",
    "PifaError",
    "Pose",
    "evaluate",
]

# Imported on first use, so that `import pifa` and `pifa --help` load no compiler and no runtime.
_HOMES = {
    "Aligner": "aligner",
    "Face": "face",
    "Model": "model",
    "Pose": "face",
    "evaluate": "evaluation.aflw2000",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pifa' has no attribute {name!r}")
    return getattr(import_module(f"pifa.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
