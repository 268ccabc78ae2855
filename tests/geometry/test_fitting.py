import numpy as np
import pytest

from pifa.geometry.contour import slide
from pifa.geometry.fitting import Labelling, fit_faces
from pifa.geometry.pose import angles_from_rotation, rotation_from_angles
from pifa.geometry.shape_model import synthesize
from recipes.labels.calibration import calibrate

YAWS = [-90.0, -60.0, -25.0, 0.0, 25.0, 60.0, 90.0]


def labelling_of(model, noise):
    return Labelling(model.mean, model.basis, model.paths, np.zeros((68, 3)), np.full(68, noise))


def photograph(labelling, angles, coefficients):
    rotation = rotation_from_angles(*angles)
    head = synthesize(labelling.mean, labelling.basis, coefficients, len(labelling.mean))
    marked = slide(rotation, head, labelling.paths, labelling.offsets)
    return 1.7 * marked @ rotation[:2].T + (300, 200)


@pytest.mark.parametrize("yaw", YAWS)
def test_known_poses_and_shapes_are_recovered(shape_model, yaw, rng):
    labelling = labelling_of(shape_model, 0.02)
    angles = [(yaw, *rng.uniform((-25, -150), (25, 150))) for _ in range(4)]
    shapes = rng.normal(size=(4, len(shape_model.basis)))
    labels = np.array([photograph(labelling, *face) for face in zip(angles, shapes, strict=True)])
    fit = fit_faces(labelling, labels, fit_faces(labelling_of(shape_model, 1.0), labels).state)
    found = [angles_from_rotation(rotation) for rotation in fit.state.rotation]
    np.testing.assert_allclose(found, angles, atol=0.5)
    errors = shape_model.shapes(fit.state.coefficients) - shape_model.shapes(shapes)
    assert np.linalg.norm(errors, axis=2).mean() < 0.3


@pytest.mark.parametrize("yaw", YAWS)
def test_missing_and_wrong_labels_do_little_harm(shape_model, yaw, rng):
    labelling = labelling_of(shape_model, 1.0)
    truth = photograph(labelling, (yaw, 10.0, -20.0), rng.normal(0, 0.7, len(shape_model.basis)))
    labels = truth.copy()
    labels[shape_model.normals @ rotation_from_angles(yaw, 10.0, 0.0)[2] > 0] = np.nan
    labels[[30, 57]] += 70
    fit = fit_faces(labelling, labels[None])
    found = angles_from_rotation(fit.state.rotation[0])
    np.testing.assert_allclose(found, (yaw, 10, -20), atol=6)
    fitted = labels - 1.7 * fit.residuals[0]
    assert np.nanmean(np.linalg.norm(fitted - truth, axis=1)) < 2


def test_too_few_or_coincident_labels_give_nan(shape_model):
    labels = np.full((2, 68, 2), np.nan)
    labels[0, :3], labels[1] = [(0, 0), (9, 1), (4, 7)], 5
    assert np.isnan(
        fit_faces(labelling_of(shape_model, 1.0), labels).state.points(shape_model)
    ).all()


def test_calibration_finds_where_labels_are_put(aligner, shape_model, rng):
    plain = labelling_of(shape_model, 2.0)
    offsets = np.zeros((68, 3))
    offsets[28] = 0, -3, 4
    biased = plain._replace(offsets=offsets)
    modes = len(plain.basis)
    labels = [photograph(biased, (y, 0.0, 0.0), rng.normal(0, 0.3, modes)) for y in YAWS * 10]
    learned = calibrate(plain, np.array(labels), aligner.model.scheme.mirror, np.ones((68, 3)))
    np.testing.assert_allclose(learned.offsets, offsets, atol=1.2)
