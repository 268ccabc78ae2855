import json
import os
from pathlib import Path

import dlib
import numpy as np
import pandas
import pytest
from PIL import Image
from pycocotools.coco import COCO
from scipy.spatial.transform import Rotation

import pifa

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
NAME = '=a "b", <c> & 顔.png'


@pytest.fixture
def written(aligner, pair):
    """Writes a photo of two faces and one of none, and gives the faces."""

    def write(path, format=None, name=NAME):
        Image.fromarray(pair).save(name)
        Image.new("RGB", (40, 30)).save("none.png")
        with pifa.Writer(path, format) as writer:
            writer.write(name, faces := aligner(name))
            writer.write("none.png", [])
        assert len(faces) == 2
        return faces

    return write


def columns(table, *axes):
    return np.stack([table[[f"{axis}_{i}" for i in range(68)]] for axis in axes], axis=-1)


def test_json_lines_hold_what_to_dict_does(written):
    faces = written("a.jsonl")
    full, empty = map(json.loads, Path("a.jsonl").read_bytes().splitlines())
    assert empty == {"source": "none.png", "width": 40, "height": 30, "error": None, "faces": []}
    record, wanted = full["faces"][1], json.loads(json.dumps(faces[1].to_dict()))
    assert record.keys() == wanted.keys() and record["pose"].keys() == wanted["pose"].keys()
    np.testing.assert_allclose(record["points_3d"], wanted["points_3d"], atol=0.006)


@pytest.mark.parametrize("path", ["a.jsonl", "a.csv", "a.parquet"])
def test_a_name_that_is_not_utf8_is_escaped(written, path):
    written(path, name=os.fsdecode(b"caf\xe9.png"))
    text = pandas.read_parquet(path).source[0] if "parquet" in path else Path(path).read_text()
    assert "caf\\udce9.png" in text


def test_pandas_reads_csv_whose_names_stay_text(written):
    faces, table = written("a.csv"), pandas.read_csv("a.csv")
    assert table.source.tolist() == [f"./{NAME}"] * 2 + ["none.png"]
    assert table.iloc[2, 3:].isna().all()
    for i, face in enumerate(faces):
        np.testing.assert_allclose(columns(table, *"xyz")[i], face.points_3d, atol=0.006)
        np.testing.assert_allclose(
            columns(table, "contour_x", "contour_y")[i], face.contour_points, atol=0.006
        )
        np.testing.assert_allclose(
            columns(table, "visibility")[i, :, 0], face.visibility, atol=1e-3
        )
        assert table.roll[i] == pytest.approx(face.pose.roll, abs=1e-3)


def test_pandas_reads_parquet_of_several_row_groups(written, monkeypatch):
    monkeypatch.setattr("pifa.writers.table._ROW_GROUP", 2)
    faces, table = written("a.parquet"), pandas.read_parquet("a.parquet")
    assert table.source.tolist() == [NAME, NAME, "none.png"] and table.iloc[2, 3:].isna().all()
    np.testing.assert_allclose(table.points[1].reshape(-1, 2), faces[1].points, atol=1e-3)
    assert table.self_occluded[0].tolist() == faces[0].self_occluded.tolist()


def test_openface_columns_are_in_the_cameras_frame(written):
    faces, table = written("a.csv", "openface"), pandas.read_csv("a.csv")
    assert table.success.tolist() == [1, 1, 0] and (table.frame == 1).all() and table.x_0[2] == 0
    assert np.isfinite(table.drop(columns=["source", "error"]).to_numpy(float)).all()
    for i, face in enumerate(faces):
        np.testing.assert_allclose(columns(table, *"xy")[i], face.contour_points, atol=0.006)
        points = columns(table, *"XYZ")[i]
        np.testing.assert_allclose(face.camera.project(points), face.contour_points, atol=0.05)
        turn = Rotation.from_euler("XYZ", table.loc[i, ["pose_Rx", "pose_Ry", "pose_Rz"]].tolist())
        posed = turn.apply(face.shape) + table.loc[i, ["pose_Tx", "pose_Ty", "pose_Tz"]].tolist()
        assert np.abs(posed - points)[17:].mean() < 3


def test_pycocotools_reads_coco(written):
    faces, coco = written("labels/a.json"), COCO("labels/a.json")
    assert [image["file_name"] for image in coco.loadImgs([1, 2])] == [f"../{NAME}", "../none.png"]
    first, second = coco.loadAnns(coco.getAnnIds(imgIds=1))
    np.testing.assert_allclose(
        np.reshape(second["keypoints"], (68, 3))[:, :2], faces[1].contour_points, atol=0.006
    )
    assert len(coco.loadRes([first]).anns) == 1 and len(coco.cats[1]["keypoints"]) == 68


def test_dlib_trains_on_the_xml(written, pair):
    face = written("labels/a.xml", name="顔 1.png")[0]
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level, options.nu = 4, 20, 0.5
    dlib.train_shape_predictor("labels/a.xml", "a.dat", options)
    box = np.rint([*face.contour_points.min(axis=0), *face.contour_points.max(axis=0)]).astype(int)
    parts = dlib.shape_predictor("a.dat")(pair, dlib.rectangle(*box)).parts()
    assert np.abs([(part.x, part.y) for part in parts] - face.contour_points).mean() < 1


@pytest.mark.parametrize("orientation", [1, 5, 6])
@pytest.mark.parametrize(("path", "format"), [("a.xml", None), ("a.json", None), (".", "pts")])
def test_labels_go_back_into_training(aligner, pair, path, format, orientation):
    stored = Image.fromarray({1: pair, 5: pair.swapaxes(0, 1), 6: np.rot90(pair)}[orientation])
    (exif := Image.Exif())[0x0112] = orientation
    stored.save(name := '=a "b", 顔.png' if "xml" in path else NAME, exif=exif)
    with pifa.Writer(path, format) as writer:
        writer.write(name, faces := aligner(name))
    labels = pifa.read_labels(path)
    assert np.abs(labels.points - [face.contour_points for face in faces]).max() < (
        0.501 if "xml" in path else 0.01
    )


@pytest.mark.parametrize("name", ["Tom & Jerry.png", "a>b.png", """it's "a".png"""])
def test_a_name_that_dlib_could_not_open_is_refused(written, name):
    with pytest.raises(pifa.OutputError, match="dlib cannot open"):
        written("a.xml", name=name)


@pytest.mark.parametrize(
    ("path", "format", "read"),
    [
        ("a.csv", None, pandas.read_csv),
        ("a.csv", "openface", pandas.read_csv),
        ("a.parquet", None, pandas.read_parquet),
        ("out", "pts", lambda path: pandas.read_csv(f"{path}/index.csv")),
        ("a.xml", None, lambda path: pandas.read_xml(path, xpath=".//box", parser="etree")),
        ("a.json", None, lambda path: pandas.DataFrame(COCO(path).dataset["annotations"])),
    ],
)
def test_every_format_has_the_openings(written, path, format, read):
    face, row = written(path, format, name="a.png")[1], read(path).iloc[1]
    eyes = row.get("eye_opening") or (row.eye_opening_right, row.eye_opening_left)
    expected = *face.eye_opening, face.mouth_opening
    np.testing.assert_allclose([*eyes, row.mouth_opening], expected, atol=1e-3)


def test_nothing_is_overwritten_unasked(written, aligner, pair):
    faces = written("a.csv")
    with pytest.raises(pifa.OutputError, match="exists"):
        pifa.Writer("a.csv")
    pifa.Writer("a.csv", overwrite=True).close()
    assert pandas.read_csv("a.csv").empty
    Path("none.pts").write_text("corrected by hand")
    with pifa.Writer(".", "pts") as writer, pytest.raises(pifa.OutputError, match="exists"):
        writer.write("none.png", faces)
    assert Path("none.pts").read_text() == "corrected by hand"
