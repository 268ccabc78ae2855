import numpy as np
import pytest

import pifa
from pifa.asm.haar import AREA, EMPTY, REGION, add_votes, copy_region, planes_of
from pifa.asm.view_shape import fit_view
from pifa.asm.views import FRONTAL, view_of
from pifa.face import view_name
from pifa.imaging.picture import Picture
from pifa.readers.meshes import read_mesh
from pifa.scans.render import render
from pifa.scans.views import SIZE, view_box, view_camera


@pytest.fixture(scope="module")
def asm():
    return pifa.Aligner("asm")


@pytest.fixture(scope="module")
def turned(bust, tmp_path_factory):
    """A render at a yaw, its face's box, and its true points."""
    bust[0].export(path := tmp_path_factory.mktemp("asm") / "bust.glb")
    mesh = read_mesh(path)

    def view(yaw):
        camera = view_camera(np.eye(4), yaw, 0)
        truth = bust[1] @ camera[:2, :3].T + camera[:2, 3]
        return render(mesh, camera, SIZE)[0], view_box(bust[1], yaw, 0), truth

    return view


def test_a_stump_tests_the_difference_of_two_rectangles(rng):
    grey = rng.integers(90, 166, (40, 40), np.uint8)
    planes = planes_of(
        Picture.of(np.dstack([grey] * 3)).pixels, False, np.array([19.5, 19.5, 40, 0]), 40, False
    )
    means = np.lib.stride_tricks.sliding_window_view(grey, (4, 4)).mean(axis=(2, 3))
    assert np.corrcoef(means.ravel(), planes[6, 2:39, 2:39].ravel())[0, 1] > 0.99

    region, votes = np.zeros(EMPTY + AREA, np.uint8), np.empty(AREA, np.int16)
    copy_region(planes, 3, 5, region)
    first = 6 * REGION**2 + 2 * REGION + 1
    add_votes(region, np.array([[first, first + 4, 2, 7]], np.int16), votes)
    wanted = planes[6, 7, 4:21].astype(int) - planes[6, 7, 8:25] > 2
    np.testing.assert_array_equal(votes[:17], 7 * wanted)


def test_the_2d_fit_discounts_outliers_and_fills_in_hidden_points(asm, rng):
    views = asm.model.core.views
    mean, basis = views.means[FRONTAL], views.bases[FRONTAL]
    truth = (mean + np.tensordot(rng.normal(0, 0.7, len(basis)), basis, 1)) @ [
        [2, 0.4],
        [-0.4, 2],
    ] + 300
    found, chances, shape = truth.copy(), np.ones(68), mean * 2 + 295
    found[::7] += 45
    found[1::9], chances[1::9] = np.nan, 0
    for _ in range(4):
        shape, placement, _ = fit_view(mean, basis, shape, found, chances, 1.0)
    assert np.linalg.norm(shape - truth, axis=1).mean() < 1.5
    np.testing.assert_allclose(placement, (300, 300, 2, 0.4), atol=0.6)


def test_seven_views_from_four_trained_ones(asm):
    views = asm.model.core.views
    assert views.sets.tolist() == [3, 2, 1, 0, 1, 2, 3] and views.flipped.sum() == 3
    np.testing.assert_allclose(views.means[0], views.means[6, asm.model.scheme.mirror] * (-1, 1))
    assert len({(view_of(yaw), view_name(yaw)) for yaw in np.arange(-99.9, 100)}) == 7


@pytest.mark.parametrize("selection", ["3d", "2d"])
@pytest.mark.parametrize("yaw", [-50, -25, 0, 25, 50])
def test_the_view_is_found_from_the_image(turned, yaw, selection):
    image, box, truth = turned(yaw)
    (face,) = pifa.Aligner("asm", view_selection=selection)(image, [box])
    assert face.pose.yaw == pytest.approx(yaw, abs=15)
    assert np.linalg.norm(face.points - truth, axis=1)[17:].mean() < 6
    assert abs(yaw) < 45 or face.self_occluded[[0, 16]].tolist() == [yaw > 0, yaw < 0]


def test_it_recovers_from_a_wrong_starting_view(asm, turned):
    image, box, _ = turned(28)
    assert asm.model.core.search_box(Picture.of(image), box, -20.0).view == view_of(28)


def test_a_mirrored_photo_gives_the_mirrored_face(asm, turned):
    image, box, _ = turned(45)
    (face,) = asm(image, [box])
    (twin,) = asm(image[:, ::-1], [(SIZE - 1 - box[2], box[1], SIZE - 1 - box[0], box[3])])
    mirrored = twin.points[face.scheme.mirror] * (-1, 1) + (SIZE - 1, 0)
    assert np.abs(mirrored - face.points)[17:].mean() < 1


def test_only_an_asm_selects_views():
    with pytest.raises(pifa.OptionError, match="with an asm model"):
        pifa.Aligner(view_selection="2d")
