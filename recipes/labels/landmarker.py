"""MediaPipe's FaceLandmarker, as a teacher and as a peer."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Pixels

TASK = "project-gameface/Android/app/src/main/assets/face_landmarker.task"
"""Where its weights are, in the folder of fetched repositories."""
_RUNNER = Path(__file__).with_name("landmarker_runner.py")


class Landmarked(NamedTuple):
    """The first face in each of n images, or NaN."""

    meshes: Floats
    """(n,478,3) pixels."""
    blendshapes: Floats
    """(n,51)"""
    transforms: Floats
    """(n,4,4), in MediaPipe's axes and centimetres."""
    seconds: Floats
    """(n,) of the processor's time."""

    @property
    def found(self) -> Flags:
        return np.isfinite(self.meshes[:, 0, 0])


class Landmarker(NamedTuple):
    python: str
    """One that has MediaPipe."""
    photos: Path
    """The folder of fetched repositories."""

    def __call__(self, images: Sequence[Pixels], kind: str = "stills") -> Landmarked:
        """For images of one size, which are unrelated "stills", or a "video"."""
        with tempfile.TemporaryDirectory() as folder:
            frames, answer = f"{folder}/frames.npy", f"{folder}/answer.npz"
            np.save(frames, images)
            command = [self.python, _RUNNER, self.photos / TASK, kind, frames, answer]
            subprocess.run(command, capture_output=True, check=True)
            return Landmarked(**np.load(answer))
