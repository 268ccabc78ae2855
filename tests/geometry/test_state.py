import numpy as np
import pytest

from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import into_windows, make_windows

ANGLES = np.array([(0.0, 0, 0), (70, -20, 30), (-40, 10, -170)])


@pytest.fixture
def state(shape_model, rng):
    return FaceState(
        scale=np.array([1.0, 0.5, 3.0]),
        rotation=np.array([rotation_from_angles(*angles) for angles in ANGLES]),
        translation=rng.uniform(0, 500, (3, 2)),
        coefficients=rng.normal(size=(3, shape_model.modes)),
    )


def test_any_axes_give_the_nearest_rotation_and_scale(rng):
    axes = rng.normal(size=(50, 2, 3))
    projection = Projection.from_axes(axes, np.zeros((50, 2)))
    left, singular_values, right = np.linalg.svd(axes, full_matrices=False)
    np.testing.assert_allclose(projection.rotation[:, :2], left @ right, atol=1e-9)
    np.testing.assert_allclose(projection.scale, singular_values.mean(axis=1))
    np.testing.assert_allclose(np.linalg.det(projection.rotation), 1)


def test_the_angles_are_those_of_the_rotation(state):
    np.testing.assert_allclose([state.yaw, state.roll], ANGLES[:, [0, 2]].T, atol=1e-9)
    assert state[1].yaw == pytest.approx(70)


def test_moving_the_state_moves_its_points_alike(state, shape_model):
    points, shapes = state.points(shape_model), shape_model.shapes(state.coefficients)
    windows = make_windows(points[:, 30], np.array([90.0, 40, 200]), np.array([10.0, -80, 170]))
    for moved, wanted in [
        (state.shifted((3, -4)), points + (3, -4)),
        (state.zoomed(np.array([2.0, 3, 4])), points * [[[2]], [[3]], [[4]]]),
        (state.rolled(90), points[..., ::-1] * (-1, 1)),
        (state.into_windows(windows), into_windows(points, windows)),
    ]:
        np.testing.assert_allclose(moved.project(shapes), wanted, atol=1e-9)
    mirrored = state.mirrored(np.full(3, 640))
    wanted = (639, 0) + points * (-1, 1)
    np.testing.assert_allclose(mirrored.project(shapes * (-1, 1, 1)), wanted, atol=1e-9)
    np.testing.assert_allclose(np.linalg.det(mirrored.rotation), 1)


def test_faces_are_picked_set_and_joined_whole(state, shape_model):
    points = state.points(shape_model)
    np.testing.assert_allclose(state[1].points(shape_model), points[1])
    joined = FaceState.concatenate([FaceState.stack([state[2], state[1]]), state[:1]])
    np.testing.assert_allclose(joined.points(shape_model), points[::-1])
    partly = FaceState.unknown(3, shape_model.modes)
    partly[1] = state[1]
    assert partly.known.tolist() == [False, True, False]
    np.testing.assert_allclose(partly.points(shape_model)[1], points[1])
