from dataclasses import replace

import numpy as np
import pytest

import pifa
from pifa.face_builder import build_faces
from pifa.imaging.picture import Picture
from pifa.sightings import from_boxes
from pifa.tracking.head_size import HeadSize
from pifa.tracking.smoother import Smoother


@pytest.fixture
def after_change(aligner, astronaut):
    """The face that is seen, and the smoothed one, when one detail of a still face changes."""
    picture, box = Picture.of(astronaut), aligner(astronaut)[0].box
    (sighting,) = from_boxes(aligner.model, picture, box[None])
    face, still, side = sighting.face, sighting.alignment, box[2] - box[0]

    def change(name, step):
        smoother = Smoother(face, still, picture, side, 0.0)
        for frame in range(1, 30):
            smoother.update(face, still, picture, side, frame / 30)
        changed = replace(still, details=still.details | {name: still.details[name] + step})
        (seen,) = build_faces(aligner.model, picture, changed)
        smoothed = smoother.update(seen, changed, picture, side, 1.0)
        return face, seen, build_faces(aligner.model, picture, *smoothed)[0]

    return change


@pytest.mark.parametrize(
    ("detail", "field", "noise", "step"),
    [
        ("covered", "visibility", 0.2, 7),
        ("irises", "irises", 0.1, 1.2),
        ("blendshapes", "blendshape_weights", 0.1, 2),
    ],
)
def test_a_real_change_passes_at_once_and_noise_does_not(after_change, detail, field, noise, step):
    for size, least, most in (noise, 0, 0.1), (step, 0.95, 1.01):
        before, seen, smoothed = (getattr(face, field) for face in after_change(detail, size))
        assert least < np.abs(smoothed - before).sum() / np.abs(seen - before).sum() < most


def test_a_head_keeps_its_distance_when_its_shape_is_misjudged(aligner, astronaut):
    camera = pifa.Camera.from_fov(5, (512, 512))
    face, size = replace(aligner(astronaut)[0], camera=camera), HeadSize()
    for _ in range(50):
        size.hold(face)
    free, held = (replace(face, shape=0.95 * face.shape) for _ in range(2))
    size.hold(held)
    assert free.transform[2, 3] / face.transform[2, 3] < 0.96
    assert held.transform[2, 3] == pytest.approx(face.transform[2, 3], rel=0.003)
