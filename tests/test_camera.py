from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

import pifa
from pifa.geometry.fitting import Labelling, fit_faces

TAG = ExifTags.Base
CANON = {
    TAG.FocalLength: 50.0,
    TAG.FocalPlaneXResolution: 6000 / 36 * 25.4,
    TAG.ExifImageWidth: 6000,
    TAG.ExifImageHeight: 4000,
}


def save(pixels, path, tags, orientation=1):
    exif = Image.Exif()
    exif[TAG.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif).update(tags)
    Image.fromarray(pixels).save(path, exif=exif)
    return path


def test_the_ways_to_give_a_camera_agree():
    camera = pifa.Camera.from_fov(90, (640, 480))
    np.testing.assert_allclose(camera.matrix, [[320, 0, 319.5], [0, 320, 239.5], [0, 0, 1]])
    assert pifa.Camera.from_matrix(camera.matrix) == camera
    np.testing.assert_allclose(camera.project([[-100, 0, 100]]), [[-0.5, 239.5]])


@pytest.mark.parametrize("tags", [{TAG.FocalLengthIn35mmFilm: 50}, CANON])
def test_a_photos_exif_tells_its_camera(aligner, astronaut, tmp_path, tags):
    path = save(np.rot90(astronaut[:480, 60:380]), tmp_path / "a.jpg", tags, orientation=6)
    camera = pifa.Camera.from_exif(path)
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((480 * 50 / 36, 159.5, 239.5), 1e-3)
    assert aligner(path)[0].camera == aligner(Image.open(path))[0].camera == camera
    given = pifa.Aligner(aligner.model, camera=pifa.Camera(900, 900, 0, 0))
    assert given(path)[0].camera == pifa.Tracker(given).update(path)[0].camera == given.camera


@pytest.mark.parametrize(
    "tags", [{}, {TAG.FocalLengthIn35mmFilm: 0}, CANON | {TAG.FocalLength: 0.0}]
)
def test_without_a_focal_length_a_usual_one_is_assumed(aligner, astronaut, tmp_path, tags):
    path = save(astronaut[:384], tmp_path / "a.jpg", tags)
    assert aligner(path)[0].camera.fx == pytest.approx(400, abs=1)
    with pytest.raises(pifa.ImageError, match=r"a\.jpg: its EXIF states no focal length"):
        pifa.Camera.from_exif(path)


@pytest.mark.parametrize(
    ("make", "allowed"),
    [
        (lambda: pifa.Camera(0, 500, 0, 0), "above 0"),
        (lambda: pifa.Camera(500, 500, np.nan, 0), "finite"),
        (lambda: pifa.Camera("500", 500, 0, 0), "finite number"),
        (lambda: pifa.Camera.from_matrix(np.eye(4)), r"\[\[fx"),
        (lambda: pifa.Camera.from_matrix([[5, 0, 0], [0, 5, 0], [3, 2, 1]]), r"\[\[fx"),
        (lambda: pifa.Camera.from_matrix(np.diag([np.inf, 1, 1])), "finite"),
        (lambda: pifa.Camera.from_fov(180, (640, 480)), "between 0 and 180"),
        (lambda: pifa.Camera.from_fov(60, 640), "width and height"),
        (lambda: pifa.Aligner(camera=np.eye(3)), "from_matrix"),
    ],
)
def test_a_bad_camera_is_refused(make, allowed):
    with pytest.raises(pifa.OptionError, match=allowed):
        make()


@pytest.mark.parametrize("place", [(0, 0, 250), (380, -150, 500), (0, 0, 2000)])
def test_the_transform_undoes_a_true_perspective(aligner, astronaut, shape_model, place):
    """A weak-perspective fit of exact points stands in for the network."""
    camera, turn = (
        pifa.Camera(800, 810, 640, 360),
        Rotation.from_euler("yx", (25, 10), degrees=True),
    )
    points = camera.project(turn.apply(shape_model.mean[:68]) + place)
    fixed = np.arange(68)[:, None].repeat(shape_model.paths.shape[1], axis=1)
    labelling = Labelling(
        shape_model.mean, shape_model.basis, fixed, np.zeros((68, 3)), np.ones(68)
    )
    state = fit_faces(labelling, points[None]).state[0]
    depths = state.scale * shape_model.shapes(state.coefficients) @ state.rotation[2]
    points_3d = np.column_stack([points, depths - depths.mean()])
    face = replace(
        aligner(astronaut)[0],
        points=points,
        points_3d=points_3d,
        shape=(points_3d - points_3d.mean(axis=0)) @ state.rotation / state.scale,
        pose=pifa.Pose(state.rotation, 0, 0, 0),
        camera=camera,
    )
    assert np.linalg.norm(face.transform[:3, 3] - place) < 0.02 * np.linalg.norm(place)
    assert np.degrees((Rotation.from_matrix(face.transform[:3, :3]) * turn.inv()).magnitude()) < 2


@pytest.mark.parametrize("focal_length", [1e-3, 20, 1e9])
def test_any_camera_gives_a_rigid_transform(aligner, astronaut, focal_length):
    camera = pifa.Camera(focal_length, focal_length, 256, 256)
    transform = replace(aligner(astronaut)[0], camera=camera).transform
    np.testing.assert_allclose(transform[:3, :3] @ transform[:3, :3].T, np.eye(3), atol=1e-6)
    assert np.isfinite(transform).all() and transform[3].tolist() == [0, 0, 0, 1]


def test_a_size_past_the_limit_of_pixels_is_refused(aligner, portrait):
    with pytest.raises(pifa.OptionError, match="the limit is"):
        pifa.mask(aligner(portrait)[0], (10**6, 10**6), "lips")
