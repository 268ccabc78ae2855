from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest

import pifa
from pifa.writers import format, read_back
from pifa.writers.fields import POINT_FIELDS, PointField

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture
def results(aligner, pair):
    faces = [replace(face, id=7 + number) for number, face in enumerate(aligner(pair))]
    return [
        pifa.Result('a, "b"\n顔.jpg', (512, 256), faces),
        pifa.Result('a, "b"\n顔.jpg', (512, 256), faces[:1]),
        pifa.Result("clip.mp4", (40, 30), [], frame=0, time=0.0),
        pifa.Result("clip.mp4", (40, 30), faces, frame=1, time=0.04),
    ]


def write(path, results):
    with pifa.Writer(path) as writer:
        for source, size, faces, _, frame, time in results:
            writer.write(source, faces, size=size, frame=frame, time=time)


def assert_same(found, expected):
    for result, wanted in zip(found, expected, strict=True):
        assert result._replace(faces=[]) == wanted._replace(faces=[])
        for face, true in zip(result.faces, wanted.faces, strict=True):
            for field in POINT_FIELDS:
                np.testing.assert_allclose(field.values(face), field.values(true), atol=0.006)
            for name in "box", "score", "eye_opening":
                np.testing.assert_allclose(getattr(face, name), getattr(true, name), atol=0.006)
            np.testing.assert_allclose(face.pose.rotation, true.pose.rotation, atol=1e-4)
            assert (face.id, face.scheme, face.self_occluded.dtype) == (true.id, true.scheme, bool)


@pytest.mark.parametrize("path", ["a.jsonl", "a.csv", "a.parquet"])
def test_faces_come_back(results, path, pair):
    write(path, results)
    assert_same(found := list(pifa.read_results(path)), results)
    crops = [pifa.crop(pair, result.faces[0]).transform for result in (found[0], results[0])]
    np.testing.assert_allclose(*crops, atol=0.05)


def test_a_table_that_pandas_saved_again(results):
    write("a.csv", results)
    pandas.read_csv("a.csv").to_csv("b.csv", encoding="utf-8-sig", lineterminator="\r\n")
    assert_same(pifa.read_results("b.csv"), results)


@pytest.mark.parametrize("path", ["a.jsonl", "a.csv", "a.parquet"])
def test_a_file_that_is_cut_short_is_refused(results, path):
    write(path, results)
    Path(path).write_bytes(Path(path).read_bytes()[:-200])
    with pytest.raises(pifa.DataError, match=path):
        list(pifa.read_results(path))


@pytest.mark.parametrize("cell", [{"score": "nan"}, {"yaw": "inf"}, {"x0": ""}, {"z_5": "1e308"}])
def test_a_face_with_a_cell_that_is_no_usable_number_is_refused(results, cell):
    write("a.csv", results[:1])
    pandas.read_csv("a.csv").assign(**cell).to_csv("a.csv", index=False)
    with pytest.raises(pifa.DataError, match=r"a\.csv: .*a face"):
        list(pifa.read_results("a.csv"))


def test_other_files_are_refused():
    with pytest.raises(pifa.DataError, match="No such file"):
        pifa.read_results("gone.csv")
    Path("a.csv").write_text("source;width\n")
    with pytest.raises(pifa.DataError, match="between commas"):
        list(pifa.read_results("a.csv"))


@pytest.mark.parametrize("path", ["a.jsonl", "a.csv", "a.parquet"])
def test_one_row_in_the_table_writes_and_reads_an_extra_output(results, path, monkeypatch):
    write(f"older-{path}", results)
    shine = PointField("shine", ("shine",), 3)
    for module in format, read_back:
        monkeypatch.setattr(module, "POINT_FIELDS", (*POINT_FIELDS, shine))
    results[0].faces[0].extra_outputs = {"shine": np.arange(68) / 4}
    write(path, results)
    shiny, plain = next(pifa.read_results(path)).faces
    np.testing.assert_array_equal(shiny.extra_outputs["shine"], np.arange(68) / 4)
    assert (
        plain.extra_outputs == next(pifa.read_results(f"older-{path}")).faces[0].extra_outputs == {}
    )
