import subprocess
import sys

import numpy as np
import pytest

import pifa
from pifa.cascade.ferns import zone_weights
from pifa.cascade.hog import UNIT, Hog
from pifa.cascade.regressor import Estimate
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.training.features.boosting import grid_zones

BOX = np.array([[40.0, 40, 160, 160]])
HOG = Hog(np.array([30, 0, 16]), 60, 1.3, 6, 0.0, False)


def turned(shape_model, yaw):
    rotation, mean_shape = rotation_from_angles(yaw, 0.0, 0.0), np.zeros(shape_model.modes)
    face = FaceState(0.8, rotation, np.array([100.0, 100.0]), mean_shape)
    return Estimate.of(shape_model, FaceState.stack([face]))


def picture(grey):
    return Picture.of(np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3))


@pytest.mark.parametrize(
    ("x", "y", "direction"),
    [(1, 0, 0), (-1, 0, 1), (0, 1, 2), (0, -1, 3), (1, 1, 4), (-1, 1, 5), (1, -1, 6), (-1, -1, 7)],
)
def test_hog_finds_a_gradients_direction(shape_model, x, y, direction):
    estimate = turned(shape_model, 0.0)
    down, across = np.indices((200, 200)) - estimate.points[0, 30, ::-1, None, None]
    cells = HOG(picture(128 + 3 * (x * across + y * down)), estimate)[0, :32].reshape(4, 8)
    assert (cells.argmax(axis=1) == direction).all()
    assert 0.85 < np.linalg.norm(cells) / UNIT <= 1


def test_hog_tells_the_cells_apart_at_full_contrast(shape_model, rng):
    estimate, noise = turned(shape_model, 0.0), np.zeros((200, 200))
    x, y = estimate.points[0, 30].astype(int)
    noise[: y - 4, x + 5 :] = 255 * (np.arange(195 - x) // 5 % 2)
    cells = HOG._replace(cell=8)(picture(noise), estimate)[0, :32].reshape(4, 8).astype(float)
    assert (cells[1] ** 2).sum() > 0.8 * (cells**2).sum()


def test_hidden_points_give_zeros(shape_model, rng):
    features = HOG(picture(rng.uniform(0, 255, (200, 200))), turned(shape_model, 50.0))
    assert features.reshape(3, 32).any(axis=1).tolist() == [True, False, True]


def test_the_three_least_occluded_zones_vote_by_inverse_occlusion(shape_model):
    zones = grid_zones(shape_model.mean[:68], np.arange(68))
    (weights,) = zone_weights(turned(shape_model, 80.0).facing, zones, 3)
    assert weights.nonzero()[0].tolist() == [2, 5, 8] and weights.sum() == pytest.approx(1)
    (weights,) = zone_weights(np.array([[0.5, -0.1, -0.9]]), np.arange(3), 2)
    assert weights[:3] == pytest.approx(np.array([2, 1, 0]) / 3)


@pytest.mark.parametrize("name", ["linear", "fern", "asm"])
def test_shipped_models_fill_every_field_as_default_does(name, aligner, portrait, faceless_photos):
    shipped = pifa.Aligner(name)
    (face,), (wanted,) = shipped(portrait), aligner(portrait)
    for field in "points", "contour_points", "points_3d":
        assert np.linalg.norm(getattr(face, field) - getattr(wanted, field), axis=1).mean() < 8
    assert np.abs(face.shape - wanted.shape).mean() < 4 and abs(face.pose.yaw - wanted.pose.yaw) < 6
    assert (
        face.visibility[17:].min() > 0.5 and not face.self_occluded[17:].any() and face.score > 0.8
    )
    assert [shipped(photo) for photo in faceless_photos] == [[]] * 4
    assert np.median([shipped(photo, BOX)[0].score for photo in faceless_photos]) < 0.5
    for wild in shipped(
        portrait, [(-9e5, -9e5, 9e5, 9e5), (5, 5, 5.01, 5.01), (9e5, 9e5, 1e6, 1e6)]
    ):
        assert np.isfinite(wild.points_3d).all()


def test_only_networks_need_pytorch():
    script = "import sys, pifa; pifa.train, pifa.Aligner('fern'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
