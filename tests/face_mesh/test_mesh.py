import pickle
from dataclasses import replace

import numpy as np
import pytest
from photos import turned
from scipy.spatial.transform import Rotation

import pifa
from pifa.face_mesh.parts import LEFT_EYE, MOUTH, OPENINGS, RIGHT_EYE
from pifa.face_mesh.topology import CLOSED_TRIANGLES
from pifa.face_mesh.vertices import skin_and_skull
from pifa.geometry.gaze import EYEBALL
from recipes.mesh.ties import SAME

LANDMARKS, VERTICES = list(SAME), list(SAME.values())


@pytest.fixture
def face(aligner, astronaut):
    return aligner(astronaut)[0]


@pytest.mark.parametrize("model", ["default", "open", "linear", "fern", "asm"])
def test_every_model_has_a_mesh_through_its_landmarks(model, astronaut, face):
    (own,) = pifa.Aligner(model)(astronaut, [face.box])
    misses = np.linalg.norm(own.mesh[VERTICES, :2] - own.contour_points[LANDMARKS], axis=1)
    assert np.median(misses) < 0.05 and misses.max() < own.pixels_per_mm
    assert np.abs(own.mesh - face.mesh)[:468].mean() < 3 * face.pixels_per_mm
    if model in ("default", "open"):
        np.testing.assert_allclose(own.mesh[[468, 473], :2], own.irises, atol=1e-6)
    else:
        assert own.irises is own.gaze is own.blendshapes is None
        assert np.isnan(own.mesh[468:]).all() and not own.mesh_visibility[468:].any()


def test_the_numbering_is_mediapipes(face):
    x, y, z = face.mesh_shape.T
    assert (y[:468].argmin(), y[:468].argmax()) == (10, 152) and z.argmin() in (1, 4)
    assert x[234] < x[33] < x[468] < x[133] < 0 < x[362] < x[473] < x[263] < x[454]
    for iris in 468, 473:
        assert x[iris + 3] < x[iris] < x[iris + 1] and y[iris + 2] < y[iris] < y[iris + 4]
    assert pifa.MESH.triangles.shape == (852, 3) and pifa.MESH.triangles[0].tolist() == [
        127,
        34,
        139,
    ]


def test_the_texture_coordinates_turn_no_triangle_over():
    a, b, c = np.pad(pifa.MESH.uv, [(0, 0), (0, 1)])[CLOSED_TRIANGLES.T]
    assert (
        np.cross(b - a, c - a)[:, 2] < 0
    ).all() and 0 < pifa.MESH.uv.min() < pifa.MESH.uv.max() < 1


def test_lids_and_lips_shut_with_their_landmarks(face):
    shut = face.shape.copy()
    shut[[37, 38, 43, 44, 61, 62, 63]] = shut[[41, 40, 47, 46, 67, 66, 65]]
    mesh = skin_and_skull(shut)
    for upper, lower in (opening.pairs.T for opening in OPENINGS):
        np.testing.assert_allclose(mesh[upper], mesh[lower], atol=0.1)


def test_lids_and_lips_never_cross(shape_model, rng):
    pairs = np.concatenate([opening.pairs for opening in OPENINGS])
    nod = Rotation.from_euler("x", 30, degrees=True)
    for shape in shape_model.shapes(rng.normal(0, 2, (50, shape_model.modes))):
        mesh = skin_and_skull(shape + rng.normal(0, 1, shape.shape))
        for seen in mesh, nod.apply(mesh), nod.inv().apply(mesh):
            assert (seen[pairs[:, 1], 1] >= seen[pairs[:, 0], 1] - 1e-9).all()


def test_the_far_side_of_a_profile_is_hidden(face):
    profile = turned(face, 85)  # the subject's left side is seen
    seen = profile.mesh_visibility > 0.5
    assert seen[[4, 263, 267, 425, 473]].all() and not seen[[33, 133, 61, 205, 468]].any()
    assert (face.mesh_visibility > 0.5).mean() > 0.9
    areas = {name: pifa.mask(profile, (512, 512), name).sum() for name in pifa.MESH.regions}
    assert areas["right_eye"] == areas["right_brow"] == 0 < min(areas["left_eye"], areas["lips"])


def test_what_is_covered_or_outside_is_not_visible(face):
    masked = replace(face, visibility=np.where(face.points[:, 1] > face.points[29, 1], 0.02, 1))
    assert masked.mesh_visibility[list(MOUTH.upper)].max() < 0.1 < 0.7 < masked.mesh_visibility[10]
    cut = replace(face, image_size=(round(face.points[30, 0]), 512)).mesh_visibility
    assert not cut[list(LEFT_EYE.upper)].any() and cut[list(RIGHT_EYE.upper)].min() > 0.5


def test_the_regions_make_up_the_face(face):
    masks = {name: pifa.mask(face, (512, 400), name) for name in pifa.MESH.regions}
    parts = sum(masks[name].astype(int) for name in ("skin", "lips", "mouth", "eyes", "brows"))
    np.testing.assert_array_equal(parts, masks["face"])
    points = face.contour_points
    middles = {"lips": [57, 66], "mouth": [62, 66], "right_eye": [37, 40], "left_eye": [43, 46]}
    for name, between in middles.items():
        x, y = points[between].mean(axis=0).round().astype(int)
        assert masks[name].shape == (400, 512) and masks[name][y, x]
    np.testing.assert_array_equal(pifa.mask(face, (220, 130)), masks["face"][:130, :220])
    assert not pifa.mask(face, (20, 20)).any()


def test_the_heads_box_holds_the_crown_and_the_back_of_the_skull(face):
    for yaw, widths in (0, (150, 200)), (90, (190, 250)):
        head = turned(face, yaw)
        (width, height), (_, chin) = np.diff(head.head_box.reshape(2, 2), axis=0)[0], head.points[8]
        assert widths[0] < width / head.pixels_per_mm < widths[1]
        assert 200 < height / head.pixels_per_mm < 260 and abs(head.head_box[3] - chin) < 10


@pytest.mark.parametrize(("head", "eyes"), [(0, (20, 0)), (0, (0, -15)), (40, (-20, 10))])
def test_the_gaze_is_the_turn_of_an_eyeball(face, head, eyes):
    face = turned(face, head)
    turn = Rotation.from_euler("yx", eyes, degrees=True).apply([0, 0, -1])
    corners = face.shape[[[36, 39], [42, 45]]].mean(axis=1)
    centres = corners + (0, EYEBALL.down, EYEBALL.back)
    ways = (centres + EYEBALL.radius * turn - face.shape[0]) @ face.pose.rotation[:2].T
    gaze = replace(face, irises=face.points[0] + face.pixels_per_mm * ways).gaze
    assert gaze.direction @ face.pose.rotation @ turn > np.cos(np.radians(4))
    if not head:
        np.testing.assert_allclose((gaze.yaw, gaze.pitch), eyes, atol=3)


def test_a_smile_into_the_camera(face):
    assert len(face.blendshapes) == 51 and not face.extra_outputs
    assert face.blendshapes["mouthSmileLeft"] > 0.4 > face.blendshapes["eyeBlinkLeft"]
    eyes = face.contour_points[36:48].reshape(2, 6, 2).mean(axis=1)
    assert np.abs(face.irises - eyes).max() < 3 * face.pixels_per_mm
    assert max(abs(face.gaze.yaw), abs(face.gaze.pitch)) < 20


def test_unknown_names_are_refused_with_the_known_ones(face, astronaut):
    for ask, known in [
        (lambda: face.blendshapes["smile"], "mouthSmileLeft"),
        (lambda: pifa.MESH.regions["lip"], "lips"),
        (lambda: pifa.mask(face, (9, 9), "lip"), "lips"),
        (lambda: pifa.mask(face, astronaut.shape), "width and height"),
        (lambda: pifa.mask([face], (9, 9)), "one pifa.Face"),
        (lambda: pifa.draw(astronaut, face, "wires"), "mesh"),
    ]:
        with pytest.raises(pifa.OptionError, match=known):
            ask()
    assert face.blendshapes.get("smile") is None


def test_a_face_pickles_before_and_after_its_fields_are_read(face):
    unread, fields = pickle.dumps(face), face.to_dict()
    assert "mesh" not in vars(face)
    for copy in pickle.loads(unread), pickle.loads(pickle.dumps(face)):
        assert copy.to_dict() == fields
        np.testing.assert_array_equal(copy.mesh, face.mesh)


def test_a_drawing_shows_what_is_asked(face, astronaut):
    def colours(show):
        return {colour for _, colour in pifa.draw(0 * astronaut, face, show).getcolors()}

    points, mesh, gaze = (0, 255, 0), (0, 255, 255), (255, 130, 0)
    assert colours(["mesh", "gaze"]) == {(0, 0, 0), mesh, gaze}
    assert colours("points") & {points, mesh, gaze} == {points}
