"""Near-frontal photos, model-labelled by MediaPipe's face mesh and fitted with our shape model."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.contour import fixed_paths, sliding_points
from pifa.geometry.fitting import Labelling, fit_faces
from pifa.geometry.shape_model import ShapeModel
from pifa.training.data.faces import Faces
from pifa.training.data.symmetry import MIRROR
from recipes.labels.calibration import calibrate

_RUNNER = Path(__file__).with_name("mediapipe_runner.py")
# The mesh's vertex near each of our points. How far from it they lie is learned.
_VERTICES = [
    127, 93, 132, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 361, 323, 356,
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 75, 97, 2, 326, 305,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87,
]  # fmt: skip
_MARGIN = 24  # pixels round a tight crop, as MediaPipe misses a face that fills the image
_CHUNK = 2000  # images in one file

_TRUSTED_YAW = 35  # degrees. Beyond it, MediaPipe turns a face less than it is turned
_TRUSTED_SINE_OF_PITCH = 0.55
_MAX_MISS = 8  # pixels from a render's true points, beyond which MediaPipe has failed
_MAX_RESIDUAL = 2.2  # mm: a mesh that our model fits worse is seldom right
_FIRST_NOISE, _CALIBRATION_FACES, _CALIBRATION_ROUNDS = 3.0, 1500, 4


def mesh_points(images: list[Pixels], python: str) -> Floats:
    """(n,68,2), NaN without a face, for images of one size. `python` is one with MediaPipe."""
    found, margins = [], [(0, 0), (_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0)]
    with tempfile.TemporaryDirectory() as folder:
        frames, points = f"{folder}/frames.npy", f"{folder}/points.npy"
        for first in range(0, len(images), _CHUNK):
            np.save(frames, np.pad(images[first : first + _CHUNK], margins))
            command = [python, _RUNNER, "stills", frames, points]
            subprocess.run(command, capture_output=True, check=True)
            found.append(np.load(points)[:, _VERTICES] - _MARGIN)
    return np.concatenate(found)


def teacher_offsets(rendered: Faces, python: str, mirror: Integers) -> Floats:
    """(68,3) millimetres from our points to the teacher's, measured on faces of known pose."""
    faces = rendered.take(np.flatnonzero(np.abs(rendered.projection.yaw) < _TRUSTED_YAW))
    misses = mesh_points(faces.images, python) - faces.points
    is_found = np.linalg.norm(misses, axis=2).mean(axis=1) < _MAX_MISS
    axes = faces.projection.axes[is_found].reshape(-1, 3)
    solution, *_ = np.linalg.lstsq(axes, misses[is_found].mT.reshape(len(axes), -1))
    return (solution.T + solution.T[mirror] * MIRROR) / 2


def taught_faces(
    images: list[Pixels], points: Floats, model: ShapeModel, mirror: Integers, offsets: Floats
) -> Faces:
    """The faces that the teacher can be trusted on. Their `photos` are their indices."""
    fit = fit_faces(_labelling(points, model, mirror, offsets), points)
    state, jaw = fit.state, sliding_points(model.paths)
    shapes = model.shapes(state.coefficients)
    # This keeps what the shape model misses of lids and lips, without the teacher's offsets.
    contour = state.project(shapes) + state.scale[:, None, None] * fit.residuals
    contour[:, jaw] = np.nan  # The mesh has no outline.
    hidden = np.where(jaw, np.nan, np.zeros(contour.shape[:2]))
    faces = Faces.unlabelled(images, state.projection, shapes, model.landmarks)._replace(
        contour_points=contour, turned=hidden, covered=hidden
    )
    is_frontal = np.abs(state.yaw) < _TRUSTED_YAW
    is_level = np.abs(state.line_of_sight[:, 1]) < _TRUSTED_SINE_OF_PITCH
    fits = np.linalg.norm(fit.residuals, axis=2).mean(axis=1) < _MAX_RESIDUAL
    return faces.take(np.flatnonzero(is_frontal & is_level & fits))


def _labelling(points: Floats, model: ShapeModel, mirror: Integers, offsets: Floats) -> Labelling:
    """Where the teacher's points lie: their x and y from the photos, their depth from `offsets`."""
    paths = fixed_paths(np.arange(model.landmarks), model.paths.shape[1])
    noise = np.full(model.landmarks, _FIRST_NOISE)
    labelling, sample = (
        Labelling(model.mean, model.basis, paths, offsets, noise),
        points[:_CALIBRATION_FACES],
    )
    sample = sample[np.abs(fit_faces(labelling, sample).state.yaw) < _TRUSTED_YAW]
    trusted = np.where(sliding_points(model.paths)[:, None], (1, 1, 0), 1)
    labelling = calibrate(labelling, sample, mirror, trusted, _CALIBRATION_ROUNDS)
    labelling.offsets[:, 2] = offsets[:, 2]  # Photos alone cannot tell depth from yaw.
    return labelling
