"""The AFLW2000-3D protocol."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from pifa.aligner import Aligner
from pifa.arrays import Floats
from pifa.errors import DataError
from pifa.evaluation.metrics import by_yaw_band, normalized_error
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.windows import tight_boxes
from pifa.model import Model
from pifa.readers.aflw2000 import POINTS, Sample, read_aflw2000

FOUND_BELOW = 15.0
_POSE_LIMIT = 99.0
_NEUTRAL_GAP = -2.3  # degrees of pitch between the benchmark's upright head and ours
_FLIP = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True)
class Report:
    """Errors and shares are in percent, and bands are named by their range of |yaw|."""

    faces: int
    nme: float
    """From the tight box of the true points: the plain mean of `nme_by_yaw`."""
    nme_by_yaw: dict[str, float]
    pose_mae: float | None
    """Degrees, over the faces whose true angles are all within 99."""
    found_by_yaw: dict[str, float]
    """With no box given: the faces found and aligned to an NME under 15."""


def evaluate(
    model: str | os.PathLike[str] | Model | Aligner, data: str | os.PathLike[str]
) -> Report:
    """Measure a model on AFLW2000-3D, given as its zip file or its folder."""
    return evaluate_samples(
        model if isinstance(model, Aligner) else Aligner(model), read_aflw2000(data)
    )


def evaluate_samples(aligner: Aligner, samples: Iterable[Sample]) -> Report:
    if len(aligner.model.scheme) != POINTS:
        raise DataError(f"AFLW2000-3D has {POINTS} points, the model {len(aligner.model.scheme)}")
    rows, pose_errors = [], []
    for _, image, truth, angles in samples:
        image = image[..., ::-1] if aligner.color == "bgr" else image
        (face,) = aligner(image, tight_boxes(truth[None]))
        found = any(normalized_error(f.points, truth) < FOUND_BELOW for f in aligner(image))
        rows.append((angles[1], normalized_error(face.points, truth), 100 * found))
        if np.abs(angles).max() <= _POSE_LIMIT:
            pose_errors.append(np.abs(benchmark_angles(face.pose.rotation) - angles).mean())
    yaws, errors, finds = np.array(rows).T
    bands = by_yaw_band(errors, yaws)
    pose_mae = float(np.mean(pose_errors)) if pose_errors else None
    return Report(
        len(rows), float(np.mean([*bands.values()])), bands, pose_mae, by_yaw_band(finds, yaws)
    )


def benchmark_angles(rotation: Floats) -> Floats:
    """Our rotation as the benchmark's pitch, yaw and roll, in degrees."""
    theirs = _FLIP @ rotation @ _FLIP @ rotation_from_angles(0.0, _NEUTRAL_GAP, 0.0)
    return -np.asarray(Rotation.from_matrix(theirs).as_euler("XYZ", degrees=True))
