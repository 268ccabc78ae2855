from dataclasses import replace

import numpy as np
import pytest

from pifa.cascade.cascade import Cascade
from pifa.cascade.regressor import Prediction
from pifa.detection.detector import Candidates
from pifa.face_builder import build_faces, with_usual_details
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.state import FaceState
from pifa.geometry.windows import box_centres, tight_boxes
from pifa.imaging.picture import Picture

BOXES = np.array([[0.0, 0, 100, 80], [200, 100, 230, 160]])


def halfway(pose=None, shape=None, scores=(1.0, 1.0), seen=None):
    """A regressor that knows a state's pose or shape, and goes half of the way to it."""

    def regressor(_, estimate):
        if seen is not None:
            seen.append(estimate)
        state = estimate.state
        posed, shaped = (state if wanted is None else wanted for wanted in (pose, shape))
        return Prediction(
            axes=(state.axes + posed.axes) / 2,
            translation=(state.translation + posed.translation) / 2,
            coefficients=(state.coefficients + shaped.coefficients) / 2,
            scores=np.array(scores[: len(state)]),
            details={},
        )

    regressor.reach = None
    return regressor


def test_the_start_fills_the_box(shape_model):
    boxes = tight_boxes(Cascade(shape_model, ()).start(BOXES).points)
    np.testing.assert_allclose(box_centres(boxes), box_centres(BOXES))
    np.testing.assert_allclose((boxes[:, 2:] - boxes[:, :2]).max(axis=1), [100, 60])


def test_a_rolled_start_turns_about_the_box(shape_model):
    cascade, centres = Cascade(shape_model, ()), box_centres(BOXES)[:, None]
    upright, rolled = cascade.start(BOXES), cascade.start(BOXES, np.array([90.0, 90.0]))
    wanted = centres + (upright.points - centres)[..., ::-1] * (-1, 1)
    np.testing.assert_allclose(rolled.points, wanted, atol=1e-9)


@pytest.mark.parametrize("yaw", [-90.0, 40.0, 90.0])
def test_coupled_regressors_converge_through_true_rotations(aligner, shape_model, yaw, rng):
    rotation, seen = rotation_from_angles(yaw, 10.0, 20.0), []
    wanted = FaceState(0.8, rotation, np.array([160.0, 170]), rng.normal(size=shape_model.modes))
    cascade = Cascade(shape_model, (halfway(pose=wanted), halfway(shape=wanted, seen=seen)) * 30)
    alignment = cascade.align(None, BOXES)

    for name, value in vars(wanted).items():
        np.testing.assert_allclose(getattr(alignment.state, name), [value] * 2, atol=1e-5)
    for step in (estimate.state.rotation[0] for estimate in seen):
        np.testing.assert_allclose(step @ step.T, np.eye(3), atol=1e-9)
    assert not np.allclose(seen[0].facing, seen[1].facing)  # estimated again in each layer

    # With no learned details, visibility comes from the normals.
    picture = Picture.of(np.zeros((300, 300, 3), np.uint8))
    face, _ = build_faces(
        replace(aligner.model, core=cascade), picture, with_usual_details(shape_model, alignment)
    )
    assert face.pose.yaw == pytest.approx(yaw, abs=1e-3)
    assert face.self_occluded[[0, 16]].tolist() == [yaw > 0, yaw < 0]
    assert face.self_occluded[[39, 42]].tolist() == [yaw > 60, yaw < -60]  # behind the nose
    np.testing.assert_array_equal(face.visibility < 0.5, face.self_occluded)


def test_hopeless_candidates_skip_later_layers(shape_model):
    seen = []
    cascade = Cascade(shape_model, (halfway(scores=(0.01, 0.9)), halfway(seen=seen)))
    alignment, kept = cascade.align_candidates(None, Candidates(BOXES, np.ones(2), {}))
    assert len(seen[0].points) == 1 and kept == [1]
    np.testing.assert_allclose(alignment.state.points(shape_model), cascade.start(BOXES[1:]).points)
