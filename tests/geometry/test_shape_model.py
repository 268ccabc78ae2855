import numpy as np
import pytest

from pifa.geometry.contour import slide
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.shape_model import build_shape_model, superimpose


def test_a_model_learns_shape_and_not_pose(rng):
    mean, mode = rng.normal(0, 40, (20, 3)), rng.normal(0, 2, (20, 3))
    shapes = mean + rng.normal(size=(300, 1, 1)) * mode
    turns = np.array([rotation_from_angles(*angles) for angles in rng.normal(0, 8, (300, 3))])
    samples = shapes @ turns * rng.uniform(0.8, 1.2, (300, 1, 1)) + rng.normal(0, 50, (300, 1, 3))
    normals = np.tile([0.0, 0.0, -1.0], (20, 1)) @ turns
    everything = np.arange(20)
    model = build_shape_model(samples, normals, everything[:, None], everything, modes=3)

    sizes = np.linalg.norm(model.basis.reshape(3, -1), axis=1)
    assert sizes[0] == pytest.approx(np.linalg.norm(mode), rel=0.2)
    assert sizes[1] < sizes[0] / 10  # what is left is the curve of holding the size fixed
    np.testing.assert_allclose(
        superimpose(model.mean[None], mean, everything)[0][0], mean, atol=0.6
    )
    np.testing.assert_allclose(model.normals, [(0, 0, -1)] * 20, atol=0.03)


def test_the_shipped_mean_face_is_symmetric(aligner, shape_model):
    mean = shape_model.mean[:68]
    np.testing.assert_allclose(mean[aligner.model.scheme.mirror] * (-1, 1, 1), mean, atol=1e-3)


def test_the_far_jaw_slides_smoothly_onto_the_outline(shape_model):
    mean, paths = shape_model.mean, shape_model.paths

    def moves(yaw, roll=0.0):
        marked = slide(rotation_from_angles(yaw, 5.0, roll), mean, paths, np.zeros((68, 3)))
        return (marked - mean[:68]) @ rotation_from_angles(yaw, 5.0, 0.0)[:2].T

    assert np.abs(moves(0.0)[:, 0]).max() < 2
    assert (moves(50.0)[:4, 0] < -15).all()  # the subject's right is far, and on the image's left
    assert np.abs(moves(50.0)[8:]).max() < 2
    np.testing.assert_allclose(moves(50.0, roll=70.0), moves(50.0), atol=1e-6)
    assert np.abs(np.diff([moves(yaw) for yaw in np.arange(-90.0, 90, 0.5)], axis=0)).max() < 1.5
