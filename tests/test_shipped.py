"""What the shipped networks must stand up to."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import pifa

CHANGES = {
    "dark": lambda image: image.point(lambda value: value // 8),
    "grey": lambda image: image.convert("L"),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
}


@pytest.fixture(scope="module", params=["default", "open"])
def shipped(request):
    return pifa.Aligner(request.param)


@pytest.mark.parametrize("change", CHANGES)
def test_a_poor_photo_gives_nearly_the_same_face(shipped, astronaut, change):
    (face,), (poor,) = shipped(astronaut), shipped(CHANGES[change](Image.fromarray(astronaut)))
    assert np.linalg.norm(poor.points - face.points, axis=1).mean() < 3


@pytest.mark.parametrize("degrees", [-55, 55])
def test_a_tilted_face_is_found(shipped, portrait, degrees):
    (face,) = shipped(Image.fromarray(portrait).rotate(-degrees, Image.Resampling.BICUBIC))
    assert face.pose.roll - shipped(portrait)[0].pose.roll == pytest.approx(degrees, abs=4)


def test_a_mask_hides_the_mouth_and_not_the_eyes(shipped, portrait):
    portrait[222:335, 185:345] = 170, 205, 230
    (face,) = shipped(portrait)
    assert face.visibility[48:].max() < 0.5 and face.visibility[27] > 0.5


def test_boxes_without_a_face_score_low(shipped, faceless_photos, rng):
    corners = rng.uniform(0, 150, (40, 2))
    boxes = np.hstack([corners, corners + rng.uniform(30, 120, (40, 1))])
    assert (
        np.mean([face.score < 0.5 for image in faceless_photos for face in shipped(image, boxes)])
        > 0.98
    )


def test_open_agrees_with_default(aligner, portrait):
    (face,), (free,) = aligner(portrait), pifa.Aligner("open")(portrait)
    assert np.linalg.norm(free.points - face.points, axis=1).mean() < 7


def test_opens_card_is_its_recipes_list_and_says_what_its_teacher_learned_from():
    listed = json.loads((Path(__file__).parents[1] / "recipes/models/open.json").read_bytes())
    card = pifa.Model.load("open").card
    terms = {entry["name"]: entry["terms"] for entry in card["data"]}
    assert terms == {entry["name"]: entry["terms"] for entry in listed["data"]}
    assert [name for name in terms if "research" in terms[name]] == ["YuNet (Wu, Peng and Yu)"]
    assert card["terms"] == listed["terms"] and "WIDER FACE" in card["terms"]


def test_a_loose_box_gives_nearly_the_same_face(shipped, astronaut):
    (face,) = shipped(astronaut)
    (loose,) = shipped(astronaut, [face.box + (-22, -45, 22, 5)])
    assert np.linalg.norm(loose.points - face.points, axis=1).mean() < 1.5


def test_accurate_agrees_with_default(aligner, portrait):
    (face,), (finer,) = aligner(portrait), pifa.Aligner("accurate")(portrait)
    assert np.linalg.norm(finer.points - face.points, axis=1).mean() < 2
