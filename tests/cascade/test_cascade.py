import numpy as np
import pytest

import pifa
from pifa.cascade.cascade import Cascade
from pifa.cascade.measure import measure, whole_details
from pifa.cascade.regressor import DETAILS, NEVER, Update
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.windows import tight_boxes

BOXES = np.array([[0.0, 0, 100, 80], [200, 100, 230, 160]])


def halfway(projection=None, coefficients=None, scores=(1.0, 1.0), seen=None):
    """A regressor that knows the answer, and goes half of the way to it."""

    def regressor(_, estimate):
        if seen is not None:
            seen.append(estimate)
        count = len(estimate.points)
        return Update(
            0 * estimate.projections
            if projection is None
            else (projection - estimate.projections) / 2,
            0 * estimate.coefficients
            if coefficients is None
            else (coefficients - estimate.coefficients) / 2,
            np.array(scores[:count]),
            np.empty((count, 0, DETAILS)),
        )

    regressor.reach = NEVER
    return regressor


def test_the_start_fills_the_box(shape_model):
    boxes = tight_boxes(Cascade(shape_model, ()).start(BOXES).points)
    np.testing.assert_allclose(boxes[:, :2] + boxes[:, 2:], BOXES[:, :2] + BOXES[:, 2:])
    np.testing.assert_allclose((boxes[:, 2:] - boxes[:, :2]).max(axis=1), [100, 60])


@pytest.mark.parametrize("yaw", [-90.0, 40.0, 90.0])
def test_coupled_regressors_converge_through_true_rotations(shape_model, yaw, rng):
    projection = np.c_[0.8 * rotation_from_angles(yaw, 10.0, 20.0)[:2], (60, 70)]
    coefficients, seen = rng.normal(size=len(shape_model.basis)), []
    layer = halfway(projection=projection), halfway(coefficients=coefficients, seen=seen)
    cascade = Cascade(shape_model, layer * 30)
    estimate, update, _ = cascade.run(None, cascade.start(BOXES))

    np.testing.assert_allclose(estimate.projections, [projection] * 2, atol=1e-5)
    np.testing.assert_allclose(estimate.coefficients, [coefficients] * 2, atol=1e-5)
    for rows in (step.projections[0, :, :3] for step in seen):
        np.testing.assert_allclose(rows @ rows.T / (rows[0] @ rows[0]), np.eye(2), atol=1e-9)
    assert not np.allclose(seen[0].facing, seen[1].facing)  # estimated again in each layer

    # With no learned details, visibility comes from the normals.
    mean, basis, _, paths, offsets = shape_model
    details = whole_details(shape_model, estimate, update.details)
    state = estimate.projections[0], estimate.coefficients[0], details[0]
    found = measure(*state, mean, basis, paths, offsets, 68, 300, 300)
    face = pifa.Face(*found[:7], pifa.Pose(*found[7:]), 1.0, None)
    assert face.pose.yaw == pytest.approx(yaw, abs=1e-3)
    assert face.self_occluded[[0, 16]].tolist() == [yaw > 0, yaw < 0]
    assert face.self_occluded[[39, 42]].tolist() == [yaw > 60, yaw < -60]  # behind the nose
    np.testing.assert_array_equal(face.visibility < 0.5, face.self_occluded)


def test_hopeless_faces_skip_later_layers(shape_model):
    seen = []
    cascade = Cascade(shape_model, (halfway(scores=(0.01, 0.9)), halfway(seen=seen)))
    estimate, _, kept = cascade.run(None, cascade.start(BOXES), give_up_below=0.1)
    assert len(seen[0].points) == 1 and kept == [1]
    np.testing.assert_allclose(estimate.points, cascade.start(BOXES[1:]).points)
