import json
import shutil

import numpy as np
import pytest
from scipy.io import savemat
from typer.testing import CliRunner

import pifa
from pifa.cli.app import app
from pifa.evaluation.aflw2000 import benchmark_angles
from pifa.geometry.pose import rotation_from_angles


@pytest.fixture
def data(aligner, portrait_path, tmp_path):
    """Three faces in the benchmark's format. The last one's labels swap left and right."""
    folder, (face,) = tmp_path / "set" / "AFLW2000", aligner(portrait_path)
    folder.mkdir(parents=True)
    for i, yaw in enumerate([0, 10, 120]):
        points = face.points_3d.copy()
        if yaw == 120:
            points = points[face.scheme.mirror]
        shutil.copy(portrait_path, folder / f"image{i}.jpg")
        pose = np.r_[np.radians([0, yaw, 0]), 0, 0, 0, 1]
        savemat(
            folder / f"image{i}.mat", {"pt3d_68": (points * (1, 1, -1)).T, "Pose_Para": pose[None]}
        )
    return folder


def test_the_headline_is_the_mean_of_the_bands(aligner, data, tmp_path):
    report = pifa.evaluate(aligner, data)
    assert report.faces == 3
    assert report.nme_by_yaw["0-30"] < 1.5 and report.nme_by_yaw["60-90"] > 25
    assert report.nme == pytest.approx(sum(report.nme_by_yaw.values()) / 2)
    assert report.found_by_yaw == {"0-30": 100, "60-90": 0}
    assert report.nme_3d < report.mean_shape_nme_3d + 0.5
    assert 1 < report.pose_mae < 8  # without the face beyond 99 degrees
    assert (
        pifa.evaluate("default", shutil.make_archive(tmp_path / "z", "zip", data.parent)) == report
    )


def test_the_command_prints_a_table_or_json(aligner, data):
    nme, command = pifa.evaluate(aligner, data).nme, ["evaluate", "default", str(data)]
    assert f"{nme:.2f}" in CliRunner().invoke(app, command).stdout
    assert json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["nme"] == nme


def test_angles_in_the_benchmarks_convention():
    np.testing.assert_allclose(benchmark_angles(np.eye(3)), (2.3, 0, 0), atol=1e-9)
    found = benchmark_angles(rotation_from_angles(40.0, 0.0, 0.0))
    assert found[1] == pytest.approx(40, abs=0.1)


def test_bad_data_is_named(aligner, data, tmp_path):
    with pytest.raises(pifa.DataError, match=r"nowhere.*No such file"):
        pifa.evaluate(aligner, tmp_path / "nowhere")
    with pytest.raises(pifa.DataError, match=r"no \.pts or \.mat"):
        (tmp_path / "empty").mkdir()
        pifa.evaluate(aligner, tmp_path / "empty")
    (data / "image1.jpg").unlink()
    with pytest.raises(pifa.DataError, match=r"image1\.jpg, is missing"):
        pifa.evaluate(aligner, data)
    savemat(data / "image0.mat", {"Pose_Para": np.zeros(7)})
    with pytest.raises(pifa.DataError, match=r"image0\.mat.*pt3d_68"):
        pifa.evaluate(aligner, data)
