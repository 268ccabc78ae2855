import numpy as np
import pytest

import pifa
from pifa.readers.boxes import read_boxes


@pytest.mark.parametrize("form", [list, tuple, np.array, np.uint8, np.float32])
def test_any_sequence_of_any_number_type(form):
    assert read_boxes(form([(1, 2, 30, 40)])).tolist() == [[1, 2, 30, 40]]


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([(0, 0, 9, 9), (5, 5, 5, 9)], r"box 1, \(5, 5, 5, 9\), is empty"),
        ([(50, 50, 20, 20)], "is empty"),
        ([(0, 0, np.nan, 9)], "not finite"),
        ([(-np.inf, 0, np.inf, 9)], "not finite"),
        ([(0, 0, 1e300, 9)], "far outside"),
        ((0, 0, 9, 9), "rows of four"),
        ([(0, 0, 9)], "rows of four"),
        ([(0, 0, 9, 9), (1, 2)], "rows of four"),
        ("face", "rows of four"),
    ],
)
def test_bad_boxes_name_the_cause(aligner, portrait, boxes, cause):
    with pytest.raises(pifa.BoxError, match=cause):
        aligner(portrait, boxes)
