"""Pose-invariant 3D face alignment: landmarks, their visibility and head pose, on a CPU."""

import os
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
    VideoError,
)
from pifa.version import VERSION

if TYPE_CHECKING:
    from pifa.aligner import Aligner
    from pifa.blurring.blur import blur
    from pifa.camera import Camera
    from pifa.evaluation.evaluate import evaluate
    from pifa.exporting.export import export
    from pifa.face import Face, Gaze, Pose
    from pifa.face_mesh.topology import MESH
    from pifa.model import Model
    from pifa.readers.labels import read_labels
    from pifa.readers.labels.labels import Labels
    from pifa.readers.video import Frame, read_video
    from pifa.tracking.blinks import blinks
    from pifa.tracking.tracker import Tracker
    from pifa.training.train import train
    from pifa.writers.crops import Crop, crop
    from pifa.writers.drawing import draw
    from pifa.writers.format import Result
    from pifa.writers.masks import mask
    from pifa.writers.mesh_files import save_mesh
    from pifa.writers.read_back import read_results
    from pifa.writers.writer import Writer

# ONNX Runtime starts a telemetry uploader when it is first imported, unless this is set by then.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = VERSION
__all__ = [
    "MESH",
    "Aligner",
    "BoxError",
    "Camera",
    "Crop",
    "DataError",
    "Face",
    "Frame",
    "Gaze",
    "ImageError",
    "Labels",
    "Model",
    "ModelError",
    "OptionError",
    "OutputError",
    "PifaError",
    "Pose",
    "Result",
    "Tracker",
    "VideoError",
    "Writer",
    "blinks",
    "blur",
    "crop",
    "draw",
    "evaluate",
    "export",
    "mask",
    "read_labels",
    "read_results",
    "read_video",
    "save_mesh",
    "train",
]

# Imported on first use, so that `import pifa` and `pifa --help` load no compiler and no runtime.
_HOMES = {
    "Aligner": "aligner",
    "Camera": "camera",
    "Crop": "writers.crops",
    "Face": "face",
    "Frame": "readers.video",
    "Gaze": "face",
    "Labels": "readers.labels.labels",
    "MESH": "face_mesh.topology",
    "Model": "model",
    "Pose": "face",
    "Result": "writers.format",
    "Tracker": "tracking.tracker",
    "Writer": "writers.writer",
    "blinks": "tracking.blinks",
    "blur": "blurring.blur",
    "crop": "writers.crops",
    "draw": "writers.drawing",
    "evaluate": "evaluation.evaluate",
    "export": "exporting.export",
    "mask": "writers.masks",
    "read_labels": "readers.labels",
    "read_results": "writers.read_back",
    "read_video": "readers.video",
    "save_mesh": "writers.mesh_files",
    "train": "training.train",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pifa' has no attribute {name!r}")
    return getattr(import_module(f"pifa.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
