"""What the shipped networks must stand up to."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import pifa
from recipes.data.blinks import lower_lid
from recipes.data.eyes import EYES

CHANGES = {
    "dark": lambda image: image.point(lambda value: value // 8),
    "grey": lambda image: image.convert("L"),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    "blue": lambda image: (np.asarray(image) * (0.1, 0.2, 1)).astype(np.uint8),
}


@pytest.fixture(scope="module", params=["default", "accurate", "open", "open-accurate"])
def shipped(request):
    return pifa.Aligner(request.param)


@pytest.mark.parametrize("change", CHANGES)
def test_a_poor_photo_gives_nearly_the_same_face(shipped, astronaut, change):
    (face,), found = shipped(astronaut), shipped(CHANGES[change](Image.fromarray(astronaut)))
    poor = max(found, key=lambda each: each.score)
    assert np.linalg.norm(poor.points - face.points, axis=1).mean() < 3


@pytest.mark.parametrize("degrees", [-55, 55, 90, 135, 180, 270])
def test_a_face_is_found_at_any_roll(shipped, portrait, degrees):
    face = shipped(Image.fromarray(portrait).rotate(-degrees, Image.Resampling.BICUBIC))[0]
    change = face.pose.roll - shipped(portrait)[0].pose.roll
    assert abs((change - degrees + 180) % 360 - 180) < 4


def test_a_box_round_a_face_that_is_upside_down_gives_that_face(shipped, portrait):
    (face,), last = shipped(portrait), np.array(portrait.shape[1::-1]) - 1
    x0, y0, x1, y1 = np.tile(last, 2) - face.box
    (turned,) = shipped(portrait[::-1, ::-1], [(x1, y1, x0, y0)])
    assert np.linalg.norm(last - turned.points - face.points, axis=1).mean() < 3


def test_a_wink_shuts_one_eye(shipped, astronaut):
    (face,) = shipped(astronaut := np.array(Image.fromarray(astronaut).resize((1024, 1024))))
    points = face.contour_points
    lower_lid(astronaut, points[EYES[0].upper], points[EYES[0].lower], closure=0.95)
    shut, other = shipped(astronaut)[0].eye_opening
    assert shut < other - 0.1 and other == pytest.approx(face.eye_opening[1], abs=0.06)


def test_a_face_that_cannot_be_aligned_keeps_its_box(aligner, astronaut):
    """The aligner here scores every face as hopeless."""
    coarse, _ = aligner.model.cascade.regressors

    def refusing(picture, estimate):
        return replace(coarse(picture, estimate), scores=np.zeros(len(estimate.points)))

    refusing.reach = None
    model = replace(aligner.model, core=replace(aligner.model.cascade, regressors=(refusing,)))
    (true,), face = aligner(astronaut), pifa.Aligner(model, min_score=0.1)(astronaut)[0]
    np.testing.assert_allclose(face.box, true.box, atol=14)
    assert face.visibility.max() < 0.2 and 0.1 <= face.score < true.score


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


@pytest.mark.parametrize("names", [("default", "accurate"), ("open", "open-accurate")])
def test_an_accurate_model_agrees_with_its_fast_one_and_with_its_mirror_image(names, portrait):
    fast, accurate = map(pifa.Aligner, names)
    (face,), (twin,) = accurate(portrait), accurate(portrait[:, ::-1])
    mirrored = (portrait.shape[1] - 1, 0) + (-1, 1) * twin.points[face.scheme.mirror]
    assert np.linalg.norm(face.points - fast(portrait)[0].points, axis=1).mean() < 2.5
    assert np.linalg.norm(face.points - mirrored, axis=1).mean() < 2.5
    assert "DINOv2" in accurate.model.card["teacher"] and accurate.model.card["hardware"]
