"""What follows from the projections and coefficients of many faces."""

import numpy as np

from pifa.arrays import Floats
from pifa.geometry.pose import upright_axis
from pifa.geometry.shape_model import ShapeModel


def fitted_shapes(model: ShapeModel, coefficients: Floats) -> Floats:
    """(n,T,3) tracked points for (n,K) coefficients."""
    count = len(model.normals)
    return model.mean[:count] + np.tensordot(coefficients, model.basis[:, :count], 1)


def fitted_coefficients(model: ShapeModel, shapes: Floats) -> Floats:
    """(n,K) coefficients for (n,T,3) tracked points."""
    count = len(model.normals)
    basis = model.basis[:, :count].reshape(len(model.basis), -1).astype(np.float64)
    return (shapes - model.mean[:count]).reshape(len(shapes), -1) @ np.linalg.pinv(basis, 1e-5)


def upright_windows(projections: Floats) -> Floats:
    """(n,4) windows a millimetre wide, on each face set upright."""
    return np.column_stack([projections[:, :, 3], [*map(upright_axis, projections)]])


def fitted_rotations(projections: Floats) -> Floats:
    """(n,3,3) rotations of projections that are known to be true ones."""
    rows = projections[:, :, :3] / np.linalg.norm(projections[:, :, :3], axis=2, keepdims=True)
    return np.concatenate([rows, np.cross(rows[:, :1], rows[:, 1:])], axis=1)


def fitted_yaws(projections: Floats) -> Floats:
    """(n,) degrees."""
    sight = fitted_rotations(projections)[:, 2]
    return np.asarray(np.degrees(np.arctan2(-sight[:, 0], sight[:, 2])))


def fitted_facing(model: ShapeModel, projections: Floats) -> Floats:
    """(n,N): each landmark's soft visibility."""
    return -fitted_rotations(projections)[:, 2] @ model.normals[: len(model.paths)].T


def projected(projections: Floats, shapes: Floats) -> Floats:
    """(n,T,2) points in the image."""
    return shapes @ projections[:, :, :3].mT + projections[:, None, :, 3]
