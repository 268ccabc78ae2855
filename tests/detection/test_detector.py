import numpy as np
import pytest

from pifa.detection.calibration import Calibration, Evidence, companies
from pifa.detection.overlap import FURTHER_COLUMNS, SCORE, find_leaders, merge_overlaps
from pifa.face import view_name
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.outputs import DEGREES_PER_YAW


def test_the_best_candidate_has_the_faces_box_and_view(aligner, astronaut):
    found = aligner.model.detector(Picture.of(astronaut), min_face=40)
    np.testing.assert_allclose(found.boxes[0], aligner(astronaut)[0].box, atol=14)
    assert view_name(DEGREES_PER_YAW * found.hints["yaw"][0]) == "frontal"


def test_a_weak_candidate_needs_a_sure_aligner():
    def score(detector, aligner, room=10, company=0):
        return Calibration().score(Evidence.of(detector, aligner, company, room))

    assert min(score(0.9, 0.6), score(0.3, 0.99), score(1.0, 1.0)) > 0.5
    assert max(score(0.3, 0.9), score(0.9, 0.6, room=10_000), score(0.0, 0.0)) < 0.5


def test_a_candidates_company_is_the_sure_others_of_its_size():
    assert companies([20, 24, 22, 90], [0.9, 0.8, 0.3, 0.9]) == [1, 1, 2, 0]


def test_overlapping_answers_are_averaged_by_score():
    rows = np.array([[10, 10, 20, 0.6, 0], [40, 10, 20, 0.5, 0], [13, 10, 20, 0.3, 30]])
    np.testing.assert_allclose(merge_overlaps(rows), [[11, 10, 20, 0.6, 10], [40, 10, 20, 0.5, 0]])


def test_a_face_within_a_face_is_the_same_only_when_asked():
    squares = np.array([[50.0, 50, 100], [60, 60, 30]])
    assert find_leaders(squares, False).tolist() == [0, 1]
    assert find_leaders(squares, True).tolist() == [0, 0]


def test_the_verifier_centres_a_rough_square_and_refuses_the_background(aligner, astronaut):
    detector, box = aligner.model.detector, aligner(astronaut)[0].box
    (x, y), side = box_centres(box), box_sides(box)
    squares = np.zeros((2, FURTHER_COLUMNS + detector.outputs.length))
    squares[:, :FURTHER_COLUMNS] = (x + side / 6, y, 1.2 * side, 0.5), (400, 400, side, 0.5)
    face, helmet = detector.verifier(Picture.of(astronaut), squares, detector.outputs)
    np.testing.assert_allclose(face[:SCORE], (x, y, side), atol=side / 10)
    assert face[SCORE] > 0.8 and helmet[SCORE] < 0.4


def test_no_candidate_is_dropped_that_a_sure_aligner_could_save():
    calibration = Calibration(bias=-1, detector=1.5, aligner=0.2, company=0, room=-1)
    least = calibration.least_detector_score(0.3)
    assert calibration.score(Evidence.of(least, 1.0, 0, 10)) == pytest.approx(0.3)
