"""Near-frontal photos, model-labelled by MediaPipe's face mesh and fitted with our shape model."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import Labelling, fit_faces
from pifa.geometry.shape_model import ShapeModel
from pifa.training.data.faces import Faces, calibrate

RUNNER = Path(__file__).with_name("mediapipe_runner.py")
# The mesh's vertex near each of our points. How far from it they lie is learned.
VERTICES = [
    127, 93, 132, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 361, 323, 356,
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 75, 97, 2, 326, 305,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87,
]  # fmt: skip
TRUSTED_YAW = 35  # beyond it, MediaPipe turns a face less than it is turned
MARGIN, CHUNK = 24, 2000


def mesh_points(images: list[Pixels], python: str) -> Floats:
    """(n,68,2), NaN without a face, for images of one size."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        files = f"{folder}/frames.npy", f"{folder}/points.npy"
        for first in range(0, len(images), CHUNK):
            np.save(
                files[0],
                np.pad(images[first : first + CHUNK], [(0, 0), *[(MARGIN, MARGIN)] * 2, (0, 0)]),
            )
            subprocess.run([python, RUNNER, "stills", *files], capture_output=True, check=True)
            found.append(np.load(files[1])[:, VERTICES] - MARGIN)
    return np.concatenate(found)


def teacher_offsets(rendered: Faces, python: str, mirror: Integers) -> Floats:
    """(68,3) millimetres from our points to the teacher's, measured on faces of known pose."""
    faces = rendered.take(np.flatnonzero(np.abs(rendered.projection.yaw) < TRUSTED_YAW))
    misses = mesh_points(faces.images, python) - faces.points
    found = np.linalg.norm(misses, axis=2).mean(axis=1) < 8
    axes = faces.projection.axes[found].reshape(-1, 3)
    offsets = np.linalg.lstsq(axes, misses[found].mT.reshape(-1, 68))[0].T
    return (offsets + offsets[mirror] * (-1, 1, 1)) / 2


def taught_faces(
    images: list[Pixels], points: Floats, model: ShapeModel, mirror: Integers, offsets: Floats
) -> Faces:
    """Those that the teacher can be trusted on. `photos` are their indices."""
    jaw, fixed = sliding_points(model.paths), np.arange(68)[:, None].repeat(model.paths.shape[1], 1)
    labelling = Labelling(model.mean, model.basis, fixed, offsets, np.full(68, 3.0))
    some = points[:1500][np.abs(fit_faces(labelling, points[:1500]).state.yaw) < TRUSTED_YAW]
    labelling = calibrate(labelling, some, mirror, np.where(jaw[:, None], (1, 1, 0), 1), rounds=4)
    labelling.offsets[:, 2] = offsets[:, 2]  # photos alone cannot tell depth from yaw
    fit = fit_faces(labelling, points)

    shapes, scales = (
        model.shapes(fit.state.coefficients),
        fit.state.scale,
    )
    # What the shape model misses of lids and lips is kept, less the teacher's own convention.
    marked = fit.state.project(shapes) + scales[:, None, None] * fit.residuals
    marked[:, jaw] = np.nan
    seen = np.where(jaw, np.nan, np.zeros((len(points), 68)))
    no_boxes = np.full((len(points), 4), np.nan)
    faces = Faces(
        images=images,
        projection=fit.state.projection,
        shapes=shapes,
        contour_points=marked,
        turned=seen,
        covered=seen,
        boxes=no_boxes,
        photos=np.arange(len(points)),
    )
    level = np.abs(fit.state.line_of_sight[:, 1]) < 0.55
    fits = np.linalg.norm(fit.residuals, axis=2).mean(axis=1) < 2.2
    return faces.take(np.flatnonzero(level & fits & (np.abs(fit.state.yaw) < TRUSTED_YAW)))
