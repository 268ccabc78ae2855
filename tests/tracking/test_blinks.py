from dataclasses import replace

import numpy as np
import pytest

import pifa

TIMES = np.arange(150) / 30
RIGHT, LEFT = ([37, 38], [41, 40]), ([43, 44], [47, 46])


@pytest.fixture
def film(aligner, astronaut, rng):
    """Faces whose eyes are open by these shares of one person's."""
    (face,) = aligner(astronaut)

    def faces(openings, eyes=(RIGHT, LEFT)):
        for opening in openings + rng.normal(0, 0.01, len(openings)):
            shape = face.shape.copy()
            for upper, lower in eyes:
                shape[upper] = shape[lower] + opening * (shape[upper] - shape[lower])
            yield replace(face, shape=shape)

    return faces


def dip(start, closing, shut, opening, to=0.1):
    return np.interp(TIMES, np.cumsum([start, closing, shut, opening]), [1, to, to, 1])


@pytest.mark.parametrize("usual", [1.2, 0.4])
def test_blinks_are_found_in_wide_and_in_narrow_eyes(film, usual):
    faces = list(film(usual * dip(1, 0.07, 0.1, 0.15) * dip(3, 0.033, 0, 0.033)))
    faces[20] = faces[70] = None
    np.testing.assert_allclose(pifa.blinks(TIMES, faces), [(1.04, 1.24), (3.02, 3.05)], atol=0.02)


def test_a_smile_a_wink_and_closed_eyes_are_no_blinks(film):
    smile, closed = dip(1, 0.3, 0.1, 0.3, to=0.4), dip(1, 0.07, 3, 0.1, to=-0.01)
    for faces in film(smile), film(closed), film(dip(1, 0.07, 0.1, 0.15), [LEFT]), [None] * 150:
        assert pifa.blinks(TIMES, faces).shape == (0, 2)
    assert pifa.blinks([], []).shape == (0, 2)


def test_bad_input_is_refused(film):
    faces = list(film(np.ones(3)))
    for times, given, cause in [
        ([0, 0.1], faces, "3 numbers"),
        ([0, 0.2, 0.1], faces, "in order"),
        ([0, 33, 67], faces, "seconds"),
        ([0, 0.1, 0.2], [replace(face, id=i) for i, face in enumerate(faces)], "one id"),
        ([0], [faces], "one pifa.Face"),
    ]:
        with pytest.raises(pifa.OptionError, match=cause):
            pifa.blinks(times, given)
