import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

import pifa
from pifa.cli.app import app
from pifa.geometry.windows import tight_boxes


def test_nme_and_mape_are_equations_11_and_12(aligner, unseen):
    images, boxes = unseen[0][:3], tight_boxes(unseen[1][:3])
    points = np.array(
        [aligner(image, [box])[0].contour_points for image, box in zip(images, boxes, strict=True)]
    )
    points[0], points[1] = points[0] + (3, 4), points[1] + (0, 1)
    points[1, 34:], points[2, 2:] = np.nan, np.nan
    visible = np.ones((3, 68))
    visible[0, 30] = 0
    report = pifa.evaluate(aligner, (images, points, boxes, visible))
    sizes = np.sqrt(np.prod(boxes[:2, 2:] - boxes[:2, :2], axis=1))
    assert (report.faces, report.skipped, report.compared) == (2, 1, "contour_points")
    assert report.nme == pytest.approx(np.mean((500, 100) / sizes))
    assert report.mape == pytest.approx((68 * 5 + 34) / 102)
    assert report.nme_by_landmark["upper_lip"] == pytest.approx(500 / sizes[0])
    assert report.hidden_f1 == 0 and report.pose_mae is None


def test_a_whole_persons_box_is_not_taken_for_the_faces(aligner, unseen):
    with_boxes = pifa.evaluate(aligner, (*unseen, [(0, 0, 200, 700)] * 8))
    assert with_boxes == pifa.evaluate(aligner, unseen)


def test_other_points_than_the_models_are_refused(aligner, unseen):
    with pytest.raises(pifa.DataError, match="face 0: has 5 points, but the model has 68"):
        pifa.evaluate(aligner, (unseen[0], unseen[1][:, :5]))


def test_the_page_stands_alone_and_keeps_text_as_text(unseen, write_pts, tmp_path):
    folder, page = write_pts(tmp_path / "a&b", *unseen), tmp_path / "report.html"
    for file in list(folder.glob("face00.*")):
        file.rename(file.with_stem("<script>"))
    command = ["evaluate", "default", str(folder), "--json", "--report", str(page)]
    report, html = json.loads(CliRunner().invoke(app, command).stdout), page.read_text("utf-8")
    assert f"{report['nme']:.2f}% of the box" in html
    assert "<script" not in html and "&lt;script&gt;.pts" in html and "a&amp;b" in html
    assert re.findall(r'src="([^;]*)', html) == ["data:image/svg+xml"] * 4 + ["data:image/jpeg"] * 8
    assert str(tmp_path) not in html
    assert isinstance(CliRunner().invoke(app, command).exception, pifa.OutputError)


def test_labels_in_another_order_are_not_measured(aligner, unseen, caplog):
    images, points = unseen[0], unseen[1].copy()
    with pytest.raises(pifa.DataError, match="not of the model's points"):
        pifa.evaluate(aligner, (images, np.roll(points, 9, axis=1)))
    points[2] = points[2, aligner.model.scheme.mirror]
    report = pifa.evaluate(aligner, (images, points))
    assert report.skipped == 1 and report.nme < 3 and "face 2" in caplog.text
