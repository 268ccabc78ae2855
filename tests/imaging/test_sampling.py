import numpy as np
import pytest

from pifa.geometry.windows import into_windows, make_windows
from pifa.imaging.contrast import standardize
from pifa.imaging.picture import Picture
from pifa.imaging.pyramid import octaves
from pifa.imaging.sampling import sample


def crop(image, x, y, side, size, roll=0.0):
    windows = make_windows(np.array([[x, y]], float), np.array([side]), roll)
    return sample(Picture.of(image).pixels, False, windows, size)[0], windows


def spot(x, y, radius, size):
    rows, columns = np.indices((size, size))
    bell = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * radius**2))
    return np.dstack([bell.round().astype(np.uint8)] * 3)


def centre_of(image):
    weights = image[..., 0].astype(float)
    return np.array([np.average(axis, weights=weights) for axis in np.indices(weights.shape)[::-1]])


def test_an_aligned_window_copies_pixels(rng):
    image = rng.integers(0, 256, (16, 16, 3), np.uint8)
    np.testing.assert_array_equal(crop(image, 7.5, 7.5, 16, 16)[0], image)
    np.testing.assert_array_equal(crop(image, 7.5, 7.5, 16, 16, 90)[0], np.rot90(image))


@pytest.mark.parametrize("side", [30, 60, 100, 350])
def test_crops_are_not_shifted(side):
    found, windows = crop(spot(203, 198, side / 12, 400), 200.3, 199.6, side, 48, roll=25)
    wanted = 48 * (into_windows(np.array([[[203, 198]]]), windows)[0, 0] + 0.5) - 0.5
    np.testing.assert_allclose(centre_of(found), wanted, atol=0.04)


@pytest.mark.parametrize("period", [2, 3, 4, 6])
@pytest.mark.parametrize("across", [True, False])
def test_large_faces_are_low_passed(period, across):
    stripes = 128 + 100 * np.cos(2 * np.pi * np.indices((1300, 1300))[int(across)] / period)
    assert crop(np.dstack([stripes.astype(np.uint8)] * 3), 650, 650, 1150, 72)[0].std() < 20


@pytest.mark.parametrize("value", [-1e30, 1e30, np.inf, np.nan])
def test_no_window_reads_outside_the_image(value):
    memory = np.full((30, 10, 3), 255, np.uint8)
    memory[10:20] = 7
    windows = np.where(np.eye(4), value, 9.0)
    assert (sample(Picture.of(memory[10:20]).pixels, False, windows, 8) == 7).all()


def test_standardize_undoes_exposure(portrait):
    bright = crop(portrait, 264, 240, 220, 72)[0]
    crops = np.array([bright, bright // 2 + 20])
    standardize(crops)
    assert np.abs(crops[0].astype(int) - crops[1]).mean() < 2


@pytest.mark.parametrize("scale", [1.6, 1.0, 0.5, 0.37, 0.125])
def test_pyramid_levels_keep_positions(scale):
    levels = list(octaves(Picture.of(spot(180, 230, 30, 401)), scale, until=32))
    assert len(levels[-1][0]) <= 32 < len(levels[-2][0])
    for level, factor in levels:
        wanted = (np.array([180, 230]) + 0.5) * factor - 0.5
        np.testing.assert_allclose(centre_of(level), wanted, atol=0.05)
