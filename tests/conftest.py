from importlib.resources import files
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image

import pifa


def sample_photo(name):
    return np.array(Image.open(str(files("skimage") / "data" / name)).convert("RGB"))


@pytest.fixture(scope="session")
def aligner():
    return pifa.Aligner()


@pytest.fixture(scope="session")
def shape_model(aligner):
    return aligner.model.cascade.shape_model


@pytest.fixture(scope="session")
def portrait_path():
    """Grace Hopper, 512 x 600, facing the camera. Public domain."""
    return Path(matplotlib.get_data_path()) / "sample_data" / "grace_hopper.jpg"


@pytest.fixture
def portrait(portrait_path):
    return np.array(Image.open(portrait_path))


@pytest.fixture
def astronaut():
    """Eileen Collins, 512 x 512, with a smaller face. Public domain."""
    return sample_photo("astronaut.png")


@pytest.fixture(scope="session")
def faceless_photos():
    return [sample_photo(name) for name in ("coffee.png", "rocket.jpg", "brick.png", "page.png")]


@pytest.fixture
def rng():
    return np.random.default_rng(0)
