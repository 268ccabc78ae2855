import json
from pathlib import Path

import numpy as np
import pytest
from commands import put

import pifa
from pifa.readers.named_files import Finder, local_spellings
from pifa.readers.shapes import read_shapes

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize("name", ["Fotos\\É.JPG", "fotos/e\u0301.jpg", "D:\\work\\FOTOS\\é.jpg"])
def test_labels_find_their_photo_whatever_its_case_and_accents(name, portrait_path):
    put(portrait_path, "fotos/é.jpg", "é.jpg")
    labels = {
        "images": [{"id": 1, "file_name": name}],
        "annotations": [{"image_id": 1, "keypoints": [5, 6, 2]}],
    }
    Path("labels.json").write_text(json.dumps(labels))
    assert pifa.read_labels("labels.json").images[0].samefile("fotos/é.jpg")


def test_two_files_that_are_alike_need_their_exact_names(portrait_path):
    put(portrait_path, "a.jpg", "A.jpg")
    found = [Finder().first([Path()], [name]) for name in ("a.jpg", "A.jpg", "a.JPG")]
    assert found == [Path("a.jpg"), Path("A.jpg"), None]


@pytest.mark.parametrize("name", ["\\\\host\\share\\a.jpg", "//host/share/a.jpg"])
def test_no_file_is_looked_for_on_another_host(name):
    assert local_spellings(name) == []


@pytest.mark.parametrize(
    "text", ['Head 1\n"Z";"name";"Y";"X"\n3;a;2;1,5\n', "1.5 2 3", "x,y,z\n1.5,2,3"]
)
def test_a_shapes_columns_go_by_their_header(text):
    Path("head.csv").write_text(text)
    np.testing.assert_array_equal(read_shapes(["head.csv"])[0], [[[1.5, 2, 3]]])


def test_imglab_says_latin_1_and_writes_utf_8(portrait_path):
    put(portrait_path, "é.jpg")
    Path("a.xml").write_bytes(
        "\n<?xml version='1.0' encoding='ISO-8859-1'?><image file='é.jpg'>"
        "<box top='1' left='1' width='9' height='9'><part name='0' x='3' y='4'/>"
        "</box></image>".encode()
    )
    assert pifa.read_labels("a.xml").images == [Path("é.jpg")]
