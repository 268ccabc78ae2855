import pickle
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import pifa
from pifa.detection.detector import Candidates, Detector
from pifa.geometry.pose import rotation_from_angles
from pifa.imaging.picture import Picture
from pifa.readers.meshes import read_mesh
from pifa.scans.render import render
from pifa.sightings import from_candidates
from pifa.tracking.tracks import Tracks
from recipes.data.blinks import lower_lid
from recipes.data.eyes import EYES


@pytest.fixture(scope="module")
def heads(pair):
    return Image.fromarray(pair[20:200, 60:200]), Image.fromarray(pair[20:200, 310:450])


@pytest.fixture(scope="module")
def stage(faceless_photos):
    def show(*placed, backdrop=1):
        frame = Image.fromarray(faceless_photos[backdrop]).resize((640, 300))
        for head, x in placed:
            frame.paste(head, (round(x), 60))
        return np.array(frame)

    return show


def noisy(frame, rng):
    return (frame + rng.normal(0, 4, frame.shape)).clip(0, 255).astype(np.uint8)


def ids(faces):
    return [face.id for face in faces]


@pytest.mark.parametrize("model", ["default", "linear", "fern", "asm"])
def test_a_moving_face_is_followed_without_lag(model, stage, heads):
    aligner = pifa.Aligner(model)
    tracker, places = pifa.Tracker(aligner), np.rint(250 + 80 * np.sin(np.arange(40) / 6))
    tracked = [tracker.update(stage((heads[0], x))) for x in places]
    assert {tuple(ids(faces)) for faces in tracked} == {(0,)}
    misses = np.array([faces[0].points[:, 0].mean() for faces in tracked]) - places
    assert abs(np.polyfit(np.gradient(places), misses, 1)[0]) < 0.1  # frames behind
    assert misses.std() < 2


def test_smoothing_steadies_a_still_face(aligner, pair, rng):
    frames, jitter = [noisy(pair, rng) for _ in range(40)], []
    for smooth in False, True:
        tracker = pifa.Tracker(aligner, smooth=smooth)
        points = np.array([tracker.update(frame)[0].points for frame in frames])
        jitter.append(np.abs(np.diff(points[10:], axis=0)).mean())
    assert jitter[1] < 0.5 * jitter[0]


def test_smoothing_goes_by_the_time_stamps(aligner, pair, rng):
    frames = [noisy(pair, rng) for _ in range(20)]
    slow, raw = pifa.Tracker(aligner), pifa.Tracker(aligner, smooth=False)
    for second, frame in enumerate(frames):
        faces = slow.update(frame, 5 * second), raw.update(frame, 5 * second)
    np.testing.assert_allclose(faces[0][0].points, faces[1][0].points, atol=0.01)


def test_a_blink_of_one_frame_survives_smoothing(aligner, astronaut):
    closed = astronaut.copy()
    points = aligner(astronaut)[0].contour_points
    for eye in EYES:
        lower_lid(closed, points[eye.upper], points[eye.lower], 0.95)
    dips = []
    for smooth in False, True:
        tracker = pifa.Tracker(aligner, smooth=smooth)
        openings = [
            sum(tracker.update(frame)[0].eye_opening) for frame in [astronaut] * 15 + [closed]
        ]
        dips.append(openings[-2] - openings[-1])
    assert dips[0] > 0.15 and dips[1] > 0.9 * dips[0]


@pytest.mark.parametrize("speed", [4, 10])
@pytest.mark.parametrize("front", [0, 1])
def test_two_people_cross_and_keep_their_ids(aligner, stage, heads, speed, front):
    tracker, seen = pifa.Tracker(aligner), []
    for step in range(100, 401, speed):
        placed = [(heads[0], step), (heads[1], 500 - step)]
        faces = tracker.update(stage(*placed[:: 1 if front else -1]))
        seen.append(ids(sorted(faces, key=lambda face: face.box[0])))
    assert len(seen[0]) == 2 and seen[-1] == seen[0][::-1]
    assert {identity for in_frame in seen for identity in in_frame} == {0, 1}


def test_one_who_darts_behind_another_keeps_their_id(aligner, stage, heads):
    tracker = pifa.Tracker(aligner)
    for x in [50] * 30 + [*range(50, 450, 30)]:
        faces = tracker.update(
            stage(
                (heads[1], x),
                (heads[0], 180),
                (heads[1].crop((0, 0, 90, 20)).resize((90, 180)), 320),
            )
        )
    assert sorted(ids(faces)) == [0, 1]


def test_an_id_outlasts_a_short_occlusion_and_not_a_long_one(aligner, stage, heads):
    tracker, shown, hidden = pifa.Tracker(aligner), stage((heads[0], 200)), stage()
    for gap, wanted in (0, 0), (20, 0), (90, 1):
        assert not any(tracker.update(hidden) for _ in range(gap))
        assert ids(tracker.update(shown)) == [wanted]


def test_an_id_outlasts_a_turn_to_profile(aligner, bust, tmp_path):
    bust[0].export(tmp_path / "bust.glb")
    mesh, tracker, faces = read_mesh(tmp_path / "bust.glb"), pifa.Tracker(aligner), []
    for yaw in [*range(0, 80, 4), *range(80, -1, -4)]:
        camera = np.c_[0.8 * rotation_from_angles(float(yaw), 0.0, 0.0), (130, 130, 0)]
        faces += tracker.update(render(mesh, camera, 260)[0])
    assert set(ids(faces)) == {0} and max(face.pose.yaw for face in faces) > 55


def test_a_cut_brings_a_new_id_at_once_and_new_light_does_not(aligner, stage, heads):
    tracker, first = pifa.Tracker(aligner), stage((heads[0], 200))
    assert ids(tracker.update(first)) == ids(tracker.update(first // 3)) == [0]
    assert ids(tracker.update(stage((heads[1], 200), backdrop=0))) == [1]


@pytest.mark.parametrize("entry", [1, 5, 9])
def test_a_newcomer_is_found_within_three_frames(aligner, stage, heads, entry):
    tracker = pifa.Tracker(aligner)
    frames = [stage((heads[0], 50))] * entry + [stage((heads[0], 50), (heads[1], 400))] * 3
    assert ids([tracker.update(frame) for frame in frames][-1]) == [0, 1]


def test_a_still_scene_is_seldom_searched_and_a_moving_one_every_third_frame(aligner, stage, rng):
    for step, searches in (0, 1), (8, 7):
        tracker = pifa.Tracker(aligner)
        with mock.patch.object(Detector, "__call__", autospec=True) as detect:
            detect.return_value = Candidates(np.empty((0, 4)), np.empty(0), {})
            for i in range(20):
                tracker.update(noisy(np.roll(stage(backdrop=0), step * i, axis=1), rng))
        assert detect.call_count == searches


def test_a_head_is_followed_all_the_way_round(aligner, astronaut):
    tracker, photo = pifa.Tracker(aligner), Image.fromarray(astronaut[:250, 100:350])
    for roll in range(0, 361, 8):
        (face,) = tracker.update(photo.rotate(-roll, Image.BILINEAR))
        assert face.id == 0 and abs((face.pose.roll - roll + 180) % 360 - 180) < 15


@pytest.fixture
def ids_given(aligner, stage):
    """Of faces that cannot be aligned. Each frame's search finds a list of (box, score)."""
    picture = Picture.of(stage())

    def find(box, score):
        candidates = Candidates(np.array([box], float), np.ones(1), {})
        (sighting,) = from_candidates(aligner.model, picture, candidates, 0)
        sighting.alignment.scores[:], sighting.face.score = 0, score
        return sighting

    def track(*frames):
        tracks, given = Tracks(aligner.model), []
        for number, finds in enumerate(frames):
            followed = tracks.follow(picture, number / 30)
            in_view = tracks.match(picture, followed, [find(*each) for each in finds])
            given.append(ids(in_view))
        return given

    return track


def test_a_doubtful_find_needs_a_second_one(ids_given):
    doubtful = [((20, 20, 80, 80), 0.6)]
    assert ids_given(doubtful, [], doubtful, doubtful, doubtful) == [[], [], [], [0], [0]]


def test_on_a_tracked_head_only_a_sure_face_that_stays_gets_an_id(ids_given):
    face, ear = ((20, 20, 120, 120), 0.99), (115, 50, 150, 85)
    assert ids_given([face], *[[face, (ear, 0.9)]] * 3)[-1] == [0]
    assert ids_given([face], *[[face, (ear, 0.99)]] * 2) == [[0], [0], [0, 1]]


def test_a_face_that_cannot_be_followed_is_reported_while_searches_find_it(aligner, stage, heads):
    tracker = pifa.Tracker(aligner)
    with mock.patch("pifa.sightings._ALIGNED", 2):
        tracked = [tracker.update(stage((heads[0], 200 + 5 * i))) for i in range(8)]
    tracked += [tracker.update(stage((heads[0], 240))) for _ in range(3)]
    assert all(ids(faces) == [0] for faces in tracked)
    assert tracked[7][0].visibility.mean() < 0.3 < tracked[-1][0].visibility.mean()


def test_the_score_is_the_searchs_and_min_score_is_the_trackers_own(aligner, pair):
    tracker, searched = pifa.Tracker(aligner), [face.score for face in aligner(pair)]
    assert [[face.score for face in tracker.update(pair)] for _ in range(3)] == [searched] * 3
    assert pifa.Tracker(aligner, min_score=1).update(pair) == [] and aligner.min_score == 0.5
    with pytest.raises(pifa.OptionError, match="min_score"):
        pifa.Tracker(aligner, min_score=2)


def test_reset_pickling_and_odd_streams(aligner, pair):
    tracker = pifa.Tracker(aligner)
    assert ids(tracker.update(pair, 5)) == ids(tracker.update(pair, 5)) == [0, 1]
    assert ids(pickle.loads(pickle.dumps(tracker)).update(pair, 5.1)) == [0, 1]
    assert ids(tracker.update(pair, 1)) == [2, 3]  # a seek
    assert tracker.update(np.zeros((1, 1, 3), np.uint8)) == []
    tracker.reset()
    assert "id=0" in repr(tracker.update(pair)[0])
    with pytest.raises(pifa.OptionError, match="seconds"):
        tracker.update(pair, float("nan"))
