import numpy as np
import pytest

from pifa.geometry.pose import angles_from_rotation, rotation_from_angles
from pifa.geometry.visibility import HIDDEN_BELOW, face_camera


@pytest.mark.parametrize("yaw", [-120.0, -90.0, -30.0, 0.0, 89.999, 90.0])
def test_angles_survive_a_round_trip(yaw, rng):
    for pitch, roll in rng.uniform((-80, -179), (80, 179), (20, 2)):
        found = angles_from_rotation(rotation_from_angles(yaw, pitch, roll))
        np.testing.assert_allclose(found, (yaw, pitch, roll), atol=1e-9)


def test_signs_follow_the_conventions():
    nose, crown = np.array([0, 0, -1]), np.array([0, -1, 0])
    assert (rotation_from_angles(30.0, 0.0, 0.0) @ nose)[0] == pytest.approx(-0.5)
    assert (rotation_from_angles(0.0, 30.0, 0.0) @ nose)[1] == pytest.approx(0.5)
    assert (rotation_from_angles(0.0, 0.0, 30.0) @ crown)[0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("yaw", "far", "near"), [(80.0, "right", "left"), (-80.0, "left", "right")]
)
def test_a_profile_hides_the_far_side(aligner, shape_model, yaw, far, near):
    def hidden(yaw):
        facing = np.empty(68)
        face_camera(rotation_from_angles(yaw, 0.0, 0.0), shape_model.normals, facing)
        return set(np.array(aligner.model.scheme.names)[facing < HIDDEN_BELOW])

    assert hidden(0.0) == set()
    assert {f"{far}_jaw_1", f"{far}_eye_outer", f"{far}_mouth_corner"} <= hidden(yaw)
    assert not any(name.startswith(near) for name in hidden(yaw))
