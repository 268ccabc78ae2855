import os

import numpy as np
import pytest
import trimesh
from photos import PORTRAIT, posed_photos, sample_photo
from PIL import Image
from scipy.interpolate import RBFInterpolator

import pifa
from pifa.training.data.turning import skin_mesh


def pytest_configure():
    """The two workers inherit this, so that their threads do not fight over the cores."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session")
def aligner():
    return pifa.Aligner()


@pytest.fixture(scope="session")
def shape_model(aligner):
    return aligner.model.shape_model


@pytest.fixture(scope="session")
def portrait_path():
    """Grace Hopper, 512 x 600, facing the camera. Public domain."""
    return PORTRAIT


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
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def pair():
    """Both portraits side by side, 512 x 256."""
    hopper = Image.open(PORTRAIT)
    return np.hstack(
        [hopper.crop((0, 0, 512, 512)).reduce(2), sample_photo("astronaut.png")[:256, 100:356]]
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def labelled():
    """(images, points) to train on. Copy before changing."""
    return posed_photos(24, seed=1)


@pytest.fixture(scope="session")
def unseen():
    return posed_photos(8, seed=2)


@pytest.fixture
def write_pts():
    def write(folder, images, points):
        folder.mkdir(parents=True, exist_ok=True)
        for i, (image, own) in enumerate(zip(images, points, strict=True)):
            Image.fromarray(image).save(folder / f"face{i:02}.png")
            rows = "".join(f"{x + 1:.4f} {y + 1:.4f}\n" for x, y in own)
            (folder / f"face{i:02}.pts").write_text(
                f"version: 1\nn_points: {len(own)}\n{{\n{rows}}}\n"
            )
        return folder

    return write


@pytest.fixture(scope="session")
def bust(aligner):
    """The mean head's skin with a portrait on it, as a trimesh, and its (68,3) landmarks."""
    photo, truth = (
        Image.fromarray(sample_photo("astronaut.png")),
        aligner.model.shape_model.mean[:68],
    )
    skin, triangles = skin_mesh()
    pixels = RBFInterpolator(truth[:, :2], aligner(photo)[0].points, smoothing=1.0)(skin[:, :2])
    visual = trimesh.visual.TextureVisuals(uv=(pixels + 0.5) / (512, -512) + (0, 1), image=photo)
    return trimesh.Trimesh(skin, triangles[:, ::-1], visual=visual, process=False), truth
