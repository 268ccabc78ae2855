"""One view's 2D shape model, by Procrustes analysis and PCA (MVFA, section 2).

Points are complex numbers here, x + iy, so that a turn and a scale are one multiplication.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats
from pifa.asm.views import seen_points
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import tracked_labelling
from pifa.geometry.shape_model import ShapeModel
from pifa.training.data.faces import Faces

TO_COMPLEX = 1, 1j
"""`points @ TO_COMPLEX` makes (...,2) points complex."""
_MODES = 20


class ViewShapes(NamedTuple):
    """The faces of one view, and their shape model."""

    faces: Faces
    points: Floats
    """(n,T,2) in the images, with the jaw on the outline."""
    seen: Flags
    """(n,T): which points can be searched for."""
    mean: Floats
    """(T,2) millimetres, centred."""
    basis: Floats
    """(K,T,2), scaled so that each coefficient has unit variance."""


def view_shapes(model: ShapeModel, faces: Faces) -> ViewShapes:
    """A point that has no label takes its place from the 3D fit."""
    labelling, state = tracked_labelling(model), faces.state(model)
    all_tracked = model._replace(paths=labelling.paths, contour_offsets=labelling.offsets)
    points, labels = state.contour_points(all_tracked), faces.contour_points
    np.copyto(points[:, : model.landmarks], labels, where=np.isfinite(labels))

    centred = (points - points.mean(axis=1, keepdims=True)) @ TO_COMPLEX
    scale_and_roll = state.upright_windows()[:, 2:] @ TO_COMPLEX
    upright = centred / scale_and_roll[:, None]
    mean = upright.mean(axis=0)
    aligned = upright * (np.vdot(mean, mean) / (upright @ mean.conj()))[:, None]

    deviations = (aligned - mean).view(np.float64)
    variances, modes = np.linalg.eigh(deviations.T @ deviations / len(deviations))
    largest_first = (modes * np.sqrt(variances.clip(0))).T[::-1]
    return ViewShapes(
        faces=faces,
        points=points,
        seen=seen_points(model, sliding_points(labelling.paths), state.line_of_sight),
        mean=np.column_stack([mean.real, mean.imag]),
        basis=largest_first[:_MODES].reshape(_MODES, -1, 2),
    )
