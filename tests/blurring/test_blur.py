import numpy as np
import pytest
from PIL import ImageFilter

import pifa
from pifa.blurring.covers import cover
from pifa.blurring.stretches import Seen, unseen_boxes

STYLES = "blur", "mosaic", "fill"


@pytest.mark.parametrize("style", STYLES)
def test_no_face_is_left_even_after_sharpening(style, aligner, pair):
    before = pair.copy()
    hidden = pifa.blur(pair, style=style)
    assert aligner(hidden) == aligner(hidden.filter(ImageFilter.UnsharpMask(10, 500, 0))) == []
    np.testing.assert_array_equal(pair, before)


def test_only_the_given_head_is_hidden_and_all_of_it(aligner, astronaut):
    (face,) = aligner(astronaut)
    hidden = np.array(pifa.blur(astronaut, face, "fill"))
    assert not hidden[25:180, 160:290].any()  # from her hair to her chin
    np.testing.assert_array_equal(hidden[260:], astronaut[260:])
    np.testing.assert_array_equal(pifa.blur(astronaut, []), astronaut)


@pytest.mark.parametrize("style", STYLES)
def test_nothing_but_the_means_of_a_few_cells_is_left(style, rng):
    values = rng.random((100, 100))
    shuffled = values.reshape(5, 20, 5, 20)[:, ::-1, :, ::-1].reshape(100, 100)
    for picture in values, shuffled:
        cover(picture, np.array([[0.0, 0, 1, 1]]), style)
    np.testing.assert_allclose(values, shuffled)


def test_a_box_that_the_edge_cuts_gets_no_finer_cells(rng):
    values = rng.random((100, 100))
    cover(values, np.array([[-0.8, -0.8, 0.2, 0.2], [2, 2, 3, 3]]), "mosaic")
    assert np.ptp(values[:20, :20]) < 1e-9 < np.ptp(values[20, :20])


def test_the_frames_round_a_track_and_in_its_gaps_are_hidden():
    def box(frame):
        return np.array([0, 0.4, 0.1, 0.5]) + np.array([0.01, 0, 0.01, 0]) * frame

    seen = [*range(20, 30), *range(55, 60)]
    boxes = dict(unseen_boxes([Seen(i, box(i)) for i in seen], np.arange(100) / 16))
    assert sorted([*boxes, *seen]) == list(range(12, 68))
    assert all((boxes[i][:2] <= box(i)[:2]).all() for i in boxes)
    assert all((boxes[i][2:] >= box(i)[2:]).all() for i in boxes)
    assert sorted(dict(unseen_boxes([Seen(2, box(2))], np.arange(5.0)))) == [1, 3]


@pytest.mark.parametrize("option", [{"style": "swirl"}, {"margin": -1}, {"margin": np.nan}])
def test_bad_options_are_refused(option, pair):
    with pytest.raises(pifa.OptionError, match=next(iter(option))):
        pifa.blur(pair, **option)


@pytest.mark.parametrize("faces", [[(10, 10, 90, 90)], "mosaic", 5])
@pytest.mark.parametrize("function", [pifa.blur, pifa.draw])
def test_what_is_no_face_is_refused(function, faces, pair):
    with pytest.raises(pifa.OptionError, match=r"must be a pifa\.Face"):
        function(pair, faces)


def test_faces_of_a_reduced_copy_are_refused_as_they_would_stay_visible(aligner, portrait):
    with pytest.raises(pifa.OptionError, match="found in 256 x 300 pixels"):
        pifa.blur(portrait, aligner(portrait[::2, ::2]))
