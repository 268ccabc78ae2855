"""The tools that pifa is measured beside, each on one thread."""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import dlib
import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.windows import near_boxes


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
    options.add_argument("--model", default="default")
    options.add_argument("--dlib", default="/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    options.add_argument("--mediapipe", metavar="PYTHON", help="a Python that has MediaPipe")
    return options


class Dlib:
    def __init__(self, weights: str) -> None:
        self.predictor = dlib.shape_predictor(weights)
        self.detector = dlib.get_frontal_face_detector()

    def boxes(self, rgb: Pixels) -> Floats:
        return np.reshape(
            [(r.left(), r.top(), r.right(), r.bottom()) for r in self.detector(rgb)], (-1, 4)
        )

    def predict(self, rgb: Pixels, box: Floats) -> dlib.full_object_detection:
        return self.predictor(rgb, dlib.rectangle(*map(round, box)))

    def points(self, rgb: Pixels, box: Floats) -> Floats:
        return np.array([(part.x, part.y) for part in self.predict(rgb, box).parts()], float)


class YuNet:
    def __init__(self, data: Path) -> None:
        cv2.setNumThreads(1)
        weights = data / "yunet/face_detection_yunet_2023mar.onnx"
        # Its default threshold, 0.9, loses profiles.
        self.detector = cv2.FaceDetectorYN.create(str(weights), "", (450, 450), 0.6)

    def boxes(self, bgr: Pixels) -> Floats:
        height, width = bgr.shape[:2]
        if self.detector.getInputSize() != (width, height):
            self.detector.setInputSize((width, height))
        _, rows = self.detector.detect(bgr)
        if rows is None:
            return np.empty((0, 4))
        corners, sizes = rows[:, :2], rows[:, 2:4]
        return np.hstack([corners, corners + sizes])

    def boxes_of_rgb(self, rgb: Pixels) -> Floats:
        return self.boxes(rgb[..., ::-1].copy())

    def boxes_at_half_size(self, bgr: Pixels) -> Floats:
        """Halving the photo makes YuNet find about as many faces as pifa's default does."""
        return 2 * self.boxes(cv2.resize(bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


class Track(NamedTuple):
    points: Floats
    """(n,N,2) in n frames, NaN where no face is found."""
    seconds: float
    """For a frame."""


class MediaPipe:
    def __init__(self, python: str) -> None:
        self.command = [python, Path(__file__).parents[1] / "recipes/labels/mediapipe_runner.py"]

    def track(self, frames: list[Pixels], kind: str = "stills") -> Track:
        """Its 468 vertices in frames that are unrelated "stills", or a "video"."""
        with tempfile.TemporaryDirectory() as folder:
            frames_file, points_file = f"{folder}/frames.npy", f"{folder}/points.npy"
            np.save(frames_file, frames)
            command = [*self.command, kind, frames_file, points_file]
            done = subprocess.run(command, capture_output=True, check=True)
            return Track(np.load(points_file), float(done.stdout))


def nearest_box(boxes: Floats, face: Floats) -> Floats:
    """The one of a detector's boxes that is of this face, or NaN."""
    return next((box for box in boxes if near_boxes(box, face)), np.full(4, np.nan))


def nearest_vertices(vertices: Floats, points: Floats) -> list[int]:
    """For each of (n,N,2) points, which of (n,468,2) vertices is nearest to it on average."""
    return [
        np.nanmean(np.linalg.norm(vertices - point[:, None], axis=2), axis=0).argmin()
        for point in points.swapaxes(0, 1)
    ]
