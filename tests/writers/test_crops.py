from dataclasses import replace

import numpy as np
import pytest
from skimage.transform import SimilarityTransform, warp

import pifa
from pifa.geometry.pose import rotation_from_angles

ARCFACE = [
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
]


@pytest.fixture
def face(aligner, portrait):
    return aligner(portrait)[0]


def posed(face, yaw, roll=0.0, scale=1.0, centre=(250, 250)):
    rotation = rotation_from_angles(float(yaw), 0.0, float(roll))
    points = scale * face.shape @ rotation.T + (*centre, 0)
    flat = points[:, :2]
    return replace(
        face,
        points=flat,
        contour_points=flat,
        points_3d=points,
        pose=pifa.Pose(rotation, yaw, 0, roll),
    )


def test_arcface_is_the_usual_fit_and_warp(face, portrait):
    pixels, transform = pifa.crop(portrait, face)
    usual = SimilarityTransform.from_estimate(face.mapped(5, "contour_points"), ARCFACE)
    np.testing.assert_allclose(transform, usual.inverse.params[:2], atol=1e-3)
    assert np.abs(255 * warp(portrait, usual.inverse, output_shape=(112, 112)) - pixels).mean() < 5


@pytest.mark.parametrize(
    ("size", "ratio", "shift"), [(224, 2, 0), (128, 1, 8), (512, 4, 32), (896, 8, 0)]
)
def test_arcface_follows_insightface_at_other_sizes(face, portrait, size, ratio, shift):
    template = np.multiply(ARCFACE, ratio) + (shift, 0)
    usual = SimilarityTransform.from_estimate(face.mapped(5, "contour_points"), template)
    transform = pifa.crop(portrait, face, size=size).transform
    np.testing.assert_allclose(transform, usual.inverse.params[:2], atol=1e-3)


def test_a_margin_surrounds_the_usual_crop(face, portrait):
    usual, wide = (
        pifa.crop(portrait, face, size=100),
        pifa.crop(portrait, face, "arcface", 150, 0.25),
    )
    np.testing.assert_allclose(wide.transform @ (25, 25, 1), usual.transform @ (0, 0, 1))
    assert np.abs(wide.pixels[25:125, 25:125] - usual.pixels.astype(int)).mean() < 3


def test_ffhq_follows_its_formula(face, portrait):
    left, right, _, *mouth = face.mapped(5, "contour_points")
    middle = (left + right) / 2
    e, m = right - left, np.mean(mouth, axis=0) - middle
    axis = np.array([e[0] + m[1], e[1] - m[0]])
    axis *= max(2 * np.hypot(*e), 1.8 * np.hypot(*m)) / np.hypot(*axis)
    pixels, transform = pifa.crop(portrait, face, "ffhq", 256)
    assert pixels.shape == (256, 256, 3)
    np.testing.assert_allclose(transform @ (127.5, 127.5, 1), middle + 0.1 * m)
    np.testing.assert_allclose(128 * transform[:, 0], axis)


@pytest.mark.parametrize("style", ["arcface", "ffhq"])
def test_scale_and_tilt_hold_up_to_a_profile(face, portrait, style):
    steps = [
        complex(*pifa.crop(portrait, posed(face, yaw, 15), style, 8).transform[:, 0])
        for yaw in range(0, 91, 10)
    ]
    assert np.abs(np.abs(steps) / abs(steps[0]) - 1).max() < 0.07
    assert np.abs(np.degrees(np.angle(steps)) - 15).max() < 4


@pytest.mark.parametrize("size", [20, 112, 300])
def test_a_large_face_is_low_passed_and_the_transform_is_exact(face, size):
    large, (rows, columns) = posed(face, 0, 20, 3, (600, 600)), np.indices((1200, 1200))
    image = np.dstack([255 * ((rows + columns) % 2), columns // 5, rows // 5]).astype(np.uint8)
    pixels, transform = pifa.crop(image, large, size=size)
    assert pixels[..., 0].std() < 12
    # Rounding brightens the negative by as much, so that it cancels.
    ramps = (pixels.astype(int) + 255 - pifa.crop(255 - image, large, size=size).pixels) / 2
    centre = transform @ (size / 2 - 0.5, size / 2 - 0.5, 1)
    np.testing.assert_allclose(5 * ramps[..., 1:].mean(axis=(0, 1)) + 2, centre, atol=0.3)


@pytest.mark.parametrize("step", [1.3, 1.7, 2.2, 3.3, 5, 9])
def test_stripes_that_a_crop_cannot_show_fade_and_wider_ones_stay(face, step):
    unit_step = np.hypot(*pifa.crop(np.zeros((9, 9)), posed(face, 0), size=48).transform[:, 0])
    scaled = posed(face, 0, 10, step / unit_step, (350, 350))

    def contrast(period):
        stripes = 128 + 100 * np.sin(2 * np.pi * np.indices((700, 700))[1] / period)
        return pifa.crop(stripes, scaled, size=48).pixels.std() / stripes.std()

    assert contrast(max(1.2 * step, 2.01)) < 0.25
    assert 0.85 < contrast(6 * step) < 1.05


@pytest.mark.parametrize("centre", [(20, 30), (500, 590), (-100, 300)])
def test_overhang_is_black_or_reflected(face, portrait, centre):
    for style, mode in ("arcface", "constant"), ("ffhq", "reflect"):
        wider = np.pad(portrait, ((400, 400), (400, 400), (0, 0)), mode)
        wanted = pifa.crop(wider, posed(face, 0, 10, 1, np.add(centre, 400)), style, 64).pixels
        assert (
            np.abs(
                pifa.crop(portrait, posed(face, 0, 10, 1, centre), style, 64).pixels
                - wanted.astype(int)
            ).max()
            <= 2
        )


def test_bad_arguments_are_refused(face, portrait):
    for arguments in ("square",), ("ffhq", 0), ("ffhq", 10**6), ("ffhq", 8, -1):
        with pytest.raises(pifa.OptionError):
            pifa.crop(portrait, face, *arguments)


def test_mappings_and_openings(face):
    np.testing.assert_allclose(face.mapped(21)[[7, 10, 14, 17, 19]], face.mapped(5))
    assert all(0.15 < opening < 0.45 for opening in face.eye_opening) and face.mouth_opening < 0.1
    face.shape[65:68, 1] += 30
    assert face.mouth_opening > 0.45
    with pytest.raises(pifa.ModelError, match="lacks"):
        replace(face, scheme=face.scheme.built_in("aflw21")).mapped(5)
