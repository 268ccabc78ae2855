from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def photos(in_scratch_folder, pair):
    """In `photos`: b.jpg has two faces, d.jpg and f.jpg one, and h.jpg none."""
    Path("photos").mkdir()
    parts = pair, pair[:, :256], pair[:, 256:], np.zeros((50, 50, 3), np.uint8)
    for name, pixels in zip("bdfh", parts, strict=True):
        Image.fromarray(pixels).save(f"photos/{name}.jpg")
