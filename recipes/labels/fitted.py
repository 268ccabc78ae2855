"""AFLW's and 300-W's training faces, with 3D labels fitted to their 2D ones."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags
from pifa.geometry.contour import fixed_paths, sliding_points
from pifa.geometry.fitting import Fit, Labelling, fit_faces
from pifa.geometry.scheme import Scheme, built_in_indices
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.visibility import HIDDEN_BELOW
from pifa.training.data.faces import Faces
from recipes.data import datasets
from recipes.data.datasets import AFLW, AFLW_EARS, AFLW_FROM_68, Marks, read_marks
from recipes.labels.calibration import calibrate

_JAW = list(built_in_indices("*_jaw_* chin"))
_FIRST_NOISE = 3.0  # mm, until it is calibrated
_CALIBRATION_STEP = 3  # one face in so many is enough
_MIN_POINTS = 7
_MAX_RESIDUAL = 6.0  # mm: labels whose median residual is larger are of no face


class FittedSet(NamedTuple):
    shape_model: ShapeModel
    """With the contour offsets that the labels show."""
    faces: Faces
    is_validation: Flags

    @property
    def training(self) -> Faces:
        return self.faces.take(np.flatnonzero(~self.is_validation))

    @property
    def validation(self) -> Faces:
        return self.faces.take(np.flatnonzero(self.is_validation))


def labelled_faces(data: Path, model: ShapeModel, scheme: Scheme) -> FittedSet:
    """Fit each face to its 68 and its 21 points together."""
    marks = read_marks(data)
    labelling = calibrated_labelling(marks, model, scheme)
    return fitted_set(marks, model, labelling, fit_faces(labelling, marks.points))


def calibrated_labelling(marks: Marks, model: ShapeModel, scheme: Scheme) -> Labelling:
    """Where `Marks.points` lie on the model, from the training faces that have both labellings."""
    labelling = _joint_labelling(model)
    # The jaw's labels follow the outline, so they tell its width and height but not its depth.
    trusted = np.ones_like(labelling.offsets)
    trusted[_JAW, 2], trusted[model.landmarks + np.array(AFLW_EARS)] = 0, 0
    has_both = (marks.states[:, 0] != datasets.UNKNOWN) & ~marks.validation
    sample = marks.points[has_both][::_CALIBRATION_STEP]
    mirror = np.r_[scheme.mirror, model.landmarks + AFLW.mirror]
    return calibrate(labelling, sample, mirror, trusted)


def _joint_labelling(model: ShapeModel) -> Labelling:
    """The 68 contour points and then AFLW's 21, all on one model."""
    mean = AFLW_FROM_68 @ model.mean[: model.landmarks]
    basis = AFLW_FROM_68 @ model.basis[:, : model.landmarks]
    paths = fixed_paths(len(model.mean) + np.arange(len(AFLW)), model.paths.shape[1])
    count = model.landmarks + len(AFLW)
    return Labelling(
        mean=np.concatenate([model.mean, mean]),
        basis=np.hstack([model.basis, basis]).astype(np.float32),
        paths=np.concatenate([model.paths, paths]),
        offsets=np.zeros((count, 3)),
        noise=np.full(count, _FIRST_NOISE),
    )


def fitted_set(marks: Marks, model: ShapeModel, labelling: Labelling, fit: Fit) -> FittedSet:
    """The faces that fit their marks well. The fit may also be to further points after those."""
    is_turned, is_unknown = marks.states == datasets.TURNED, marks.states == datasets.UNKNOWN
    turned = np.where(is_unknown, np.nan, is_turned)
    covered = np.where(is_unknown | is_turned, np.nan, marks.states == datasets.COVERED)
    # On the jaw the states speak of the outline. Whether the bone is seen comes from its normal.
    jaw = sliding_points(model.paths)
    turned[:, jaw] = fit.state.facing(model.normals[jaw]) < HIDDEN_BELOW

    shapes = model.shapes(fit.state.coefficients)
    faces = Faces.unlabelled(marks.images, fit.state.projection, shapes, model.landmarks)._replace(
        contour_points=marks.contour_points, turned=turned, covered=covered, photos=marks.photos
    )
    residuals = fit.residuals[:, : len(labelling.noise)]
    distances = np.ma.masked_invalid(np.linalg.norm(residuals, axis=2))
    is_near = (np.ma.median(distances, axis=1) < _MAX_RESIDUAL).filled(False)
    good = np.flatnonzero(is_near & (distances.count(axis=1) >= _MIN_POINTS))
    model = model._replace(contour_offsets=labelling.offsets[: model.landmarks])
    return FittedSet(model, faces.take(good), marks.validation[good])
