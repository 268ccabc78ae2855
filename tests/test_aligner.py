import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates

import pifa
from pifa.duplicates import without_parts
from pifa.face import view_name
from pifa.geometry.pose import rotation_from_angles
from pifa.imaging.picture import Picture
from pifa.sightings import from_boxes

BOX = (170, 160, 360, 335)
HEAD = np.s_[20:400, 110:420]


def distance(points, wanted):
    """The mean, over the face's size."""
    return np.linalg.norm(points - wanted, axis=1).mean() / np.ptp(wanted, axis=0).max()


def resized(image, factor):
    size = round(image.shape[1] * factor), round(image.shape[0] * factor)
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS))


def test_points_land_on_the_features(aligner, portrait):
    (face,) = aligner(portrait)
    found = [face.points[36:42].mean(0), face.points[42:48].mean(0), face.points[48:60].mean(0)]
    np.testing.assert_allclose(found, [(222, 191), (302, 188), (265, 277)], atol=8)
    assert face.view == "frontal"
    assert face.score > 0.9
    assert face.visibility[27:36].min() > 0.5
    assert not face.self_occluded[17:].any()


def test_fields_agree_with_each_other(aligner, astronaut):
    (face,) = aligner(astronaut)
    pose = face.pose
    assert face.points.shape == face.contour_points.shape == (68, 2)
    assert face.id is None and len(face.scheme.names) == 68
    assert face.self_occluded.dtype == bool
    assert (face.visibility[face.self_occluded] < 0.5).all()
    np.testing.assert_array_equal(face.points_3d[:, :2], face.points)
    np.testing.assert_allclose(face.box, [*face.points.min(0), *face.points.max(0)])
    np.testing.assert_allclose(pose.rotation, rotation_from_angles(pose.yaw, pose.pitch, pose.roll))
    assert face.points_3d[:, 2].mean() == pytest.approx(0, abs=1e-9)
    assert face.points_3d[:, 2].argmin() in (29, 30)  # the nose is nearest
    posed, centred = face.shape @ pose.rotation.T, face.points_3d - face.points_3d.mean(0)
    np.testing.assert_allclose(posed / posed.std(), centred / centred.std(), atol=1e-9)
    assert 55 < np.linalg.norm(face.shape[36:42].mean(0) - face.shape[42:48].mean(0)) < 70
    assert distance(face.contour_points, face.points) < 0.03


def test_mirrored_photo_gives_the_mirrored_face(aligner, astronaut):
    (face,), (twin,) = aligner(astronaut), aligner(astronaut[:, ::-1])
    back = twin.points[face.scheme.mirror] * (-1, 1) + (astronaut.shape[1] - 1, 0)
    assert distance(back, face.points) < 0.02
    assert twin.pose.yaw == pytest.approx(-face.pose.yaw, abs=4)
    assert twin.pose.roll == pytest.approx(-face.pose.roll, abs=2)


def test_shifted_photo_gives_the_shifted_face(aligner, portrait):
    shifted = portrait[37:, 51:]
    assert distance(aligner(shifted)[0].points + (51, 37), aligner(portrait)[0].points) < 0.012
    (face,), (moved,) = aligner(portrait, [BOX]), aligner(shifted, [np.subtract(BOX, (51, 37) * 2)])
    np.testing.assert_allclose(moved.points + (51, 37), face.points, atol=0.3)


@pytest.mark.parametrize("factor", [0.25, 0.5, 1.5, 6])
def test_resized_photo_gives_the_resized_face(aligner, portrait, factor):
    (face,) = aligner(resized(portrait, factor))
    assert distance((face.points + 0.5) / factor - 0.5, aligner(portrait)[0].points) < 0.02


@pytest.mark.parametrize("degrees", [-35, 20])
def test_positive_roll_is_clockwise(aligner, portrait, degrees):
    turned = Image.fromarray(portrait).rotate(-degrees, Image.Resampling.BICUBIC)
    change = aligner(turned)[0].pose.roll - aligner(portrait)[0].pose.roll
    assert change == pytest.approx(degrees, abs=3)


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("angle", "way"), [("yaw", (-1, 0)), ("pitch", (0, 1))])
def test_positive_yaw_and_pitch_move_the_nose_left_and_down(aligner, portrait, angle, way, sign):
    y, x = np.indices(portrait.shape[:2])
    bulge = sign * 30 * np.exp(-((x - 264) ** 2 + (y - 232) ** 2) / (2 * 65**2))
    source = [y - way[1] * bulge, x - way[0] * bulge]
    turned = np.dstack([map_coordinates(c, source, order=1) for c in portrait.transpose(2, 0, 1)])
    before, after = (getattr(aligner(image, [BOX])[0].pose, angle) for image in (portrait, turned))
    assert sign * (after - before) > 4


@pytest.mark.parametrize(
    ("yaw", "view"),
    [(14.9, "frontal"), (15, "right_quarter"), (-37.5, "left_half"), (60, "right_profile")],
)
def test_view_names(yaw, view):
    assert view_name(yaw) == view


def test_a_crowd_is_found_once_each_and_largest_first(aligner, portrait):
    crowd = np.tile(resized(portrait[HEAD], 0.3), (5, 7, 1))
    crowd[:228, :186] = resized(portrait[HEAD], 0.6)
    faces = aligner(crowd)
    sides = [max(face.box[2:] - face.box[:2]) for face in faces]
    assert len(faces) == 5 * 7 - 3
    assert sides == sorted(sides, reverse=True)


def test_faces_from_min_face_to_the_whole_frame(portrait):
    assert len(pifa.Aligner()(portrait[130:350, 155:375])) == 1
    tiny = resized(portrait, 0.1)  # 22 px from forehead to chin
    assert len(pifa.Aligner(min_face=20)(tiny)) == 1
    assert pifa.Aligner(min_face=300)(tiny) == []


def test_no_face_gives_an_empty_list(aligner, faceless_photos):
    blanks = [np.zeros(shape, np.uint8) for shape in [(300, 300, 3), (1, 1, 3), (2, 900), (900, 3)]]
    assert [aligner(image) for image in faceless_photos + blanks] == [[]] * 8


def test_each_box_gives_one_face_in_order(aligner, portrait):
    faces = aligner(portrait, [(10, 450, 110, 550), BOX] * 20)
    assert [face.score > 0.5 for face in faces] == [False, True] * 20
    np.testing.assert_allclose(faces[-1].points, aligner(portrait, [BOX])[0].points, atol=1e-3)
    assert aligner(portrait, []) == []


def test_only_a_boxs_centre_and_longer_side_count(aligner, portrait):
    wide, tall = aligner(portrait, [(170, 200, 360, 300), (250, 155, 280, 345)])
    np.testing.assert_allclose(wide.points, tall.points)


def test_a_box_partly_outside_works_and_hides_the_points_there(aligner, portrait):
    (face,) = aligner(portrait[:305], [BOX])
    assert distance(face.points, aligner(portrait, [BOX])[0].points) < 0.05
    assert face.points[8, 1] > 305 and face.visibility[8] == 0 and face.visibility[30] > 0.5


def test_wild_boxes_give_finite_faces(aligner, portrait, rng):
    corners = rng.normal(size=(60, 2)) * 10 ** rng.uniform(0, 6, (60, 1))
    boxes = np.hstack([corners, corners + 10 ** rng.uniform(-2, 6, (60, 2))])
    for image in (portrait, portrait[:1, :1]):
        assert all(np.isfinite(face.points_3d).all() for face in aligner(image, boxes))


def test_covered_points_lose_visibility(aligner, astronaut, faceless_photos):
    (face,) = aligner(astronaut)
    astronaut[133:175, 190:255] = faceless_photos[1][150:192, 290:355]
    (masked,) = aligner(astronaut, [face.box])
    assert masked.visibility[48:].mean() < 0.5 < masked.visibility[36:48].mean()
    assert not masked.self_occluded[48:].any()


@pytest.mark.parametrize("min_face", [40, 32, 55, 80])
def test_bgr_arrays_give_the_same_face(portrait, portrait_path, min_face):
    rgb, bgr = pifa.Aligner(min_face=min_face), pifa.Aligner(color="bgr", min_face=min_face)
    for image in (portrait[..., ::-1].copy(), portrait[..., ::-1], portrait_path):
        np.testing.assert_array_equal(bgr(image)[0].points, rgb(portrait)[0].points)


def test_another_detector_gets_rgb_and_its_boxes_are_used(aligner, portrait):
    seen = []
    with_detector = pifa.Aligner(
        color="bgr", detector=lambda rgb: seen.append(rgb) or np.array([BOX])
    )
    (face,) = with_detector(portrait[..., ::-1].copy())
    np.testing.assert_array_equal(seen[0], portrait)
    np.testing.assert_array_equal(face.points, aligner(portrait, [BOX])[0].points)


def test_pickling_and_threads_change_nothing(aligner, portrait, astronaut):
    images = [portrait, astronaut] * 20
    wanted = [aligner(image)[0].points for image in images]
    for other in (pickle.loads(pickle.dumps(aligner)), pifa.Aligner(aligner.model, threads=2)):
        with ThreadPoolExecutor(4) as pool:
            found = [faces[0].points for faces in pool.map(other, images)]
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    "option",
    [
        {"threads": 0},
        {"color": "hsv"},
        {"min_face": 0},
        {"min_face": np.nan},
        {"min_score": 50},
        {"min_score": "0.5"},
        {"detector": 1},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(pifa.OptionError, match=next(iter(option))):
        pifa.Aligner(**option)


@pytest.mark.parametrize(
    ("box", "score", "kept"),
    [((170, 200, 220, 250), 0.7, 1), ((170, 200, 220, 250), 0.99, 2), ((20, 480, 70, 530), 0.7, 2)],
)
def test_a_doubtful_small_face_on_a_head_is_a_part_of_it(aligner, portrait, box, score, kept):
    head, other = from_boxes(aligner.model, Picture.of(portrait), np.array([BOX, box], float))
    state, other.face.score = other.alignment.state, score
    state.scale[:], state.translation[:] = head.alignment.state.scale / 4, np.add(box[:2], 25)
    assert len(without_parts([head, other])) == kept


def test_a_model_in_another_scheme_gives_the_built_in_points_too(aligner, portrait):
    seven_points = pifa.Aligner(Path(__file__).parent / "released/format1/fern.pifa")
    (wanted,), tracker = aligner(portrait), pifa.Tracker(seven_points)
    assert wanted.built_in is None
    for face in seven_points(portrait)[0], [tracker.update(portrait) for _ in range(3)][-1][0]:
        assert (len(face.points), len(face.built_in.points)) == (7, 68)
        for field in "points", "contour_points":
            assert np.abs(face.mapped(5, field) - wanted.mapped(5, field)).max() < 11
        assert face.mapped(21, "visibility")[[7, 10, 14]].min() > 0.5
        # Both have the nose's tip, and give it in the same frame.
        for field in "points_3d", "shape":
            assert np.abs(face.mapped(5, field)[2] - getattr(face, field)[3]).max() < 5
        assert all(0.15 < eye < 0.45 for eye in face.eye_opening) and face.mouth_opening < 0.2
        ours, theirs = (pifa.crop(portrait, each).transform for each in (face, wanted))
        assert np.abs((ours - theirs) @ (56, 56, 1)).max() < 6
        assert np.abs(face.mesh - wanted.mesh)[:468, :2].mean() < 5
        np.testing.assert_allclose(face.mesh[4, :2], face.contour_points[3], atol=0.1)
        nose_tips = (each.transform @ [*each.mesh_shape[4], 1] for each in (face, wanted))
        np.testing.assert_allclose(*nose_tips, rtol=0.1, atol=5)


def test_an_aligner_shares_a_model_that_it_is_given(aligner, portrait):
    same, threaded = pifa.Aligner(aligner.model), pifa.Aligner(aligner.model, threads=2)
    assert same.model.detector.network is aligner.model.detector.network
    assert threaded.model.shape_model is aligner.model.shape_model
    parts = *threaded.model.cascade.regressors, threaded.model.detector
    assert [part.network.threads for part in parts] == [2, 2, 2]
    np.testing.assert_array_equal(threaded(portrait)[0].points, aligner(portrait)[0].points)


@pytest.mark.parametrize("min_face", [15, 20, 40, 100])
def test_a_jpeg_gives_exactly_the_faces_of_its_array(aligner, portrait, portrait_path, min_face):
    searcher = pifa.Aligner(aligner.model, min_face=min_face)
    from_file, from_array = searcher(portrait_path), searcher(portrait)
    assert from_file
    np.testing.assert_equal([f.to_dict() for f in from_file], [f.to_dict() for f in from_array])
