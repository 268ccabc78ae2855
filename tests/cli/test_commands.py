import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pifa.imaging.drawing import HIDDEN, VISIBLE, draw_faces
from pifa.writers.jsonl import image_line


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **environment):
    command = [sys.executable, "-m", "pifa", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | environment
    )
    assert "Traceback" not in done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def put(source, *names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, name)


def test_align_prints_every_field(aligner, portrait_path):
    done = run("align", portrait_path)
    (line,), (face,) = lines(done), aligner(portrait_path)
    (record,) = line.pop("faces")
    assert done.returncode == 0
    assert line == {"source": str(portrait_path), "width": 512, "height": 600, "error": None}
    for name in ("points", "contour_points", "points_3d", "shape", "visibility", "box", "score"):
        np.testing.assert_allclose(record.pop(name), getattr(face, name), atol=0.006)
    for name in ("rotation", "yaw", "pitch", "roll"):
        np.testing.assert_allclose(record["pose"].pop(name), getattr(face.pose, name), atol=1e-3)
    assert record == {
        "pose": {},
        "self_occluded": face.self_occluded.tolist(),
        "view": "frontal",
        "id": None,
    }


def test_only_the_first_run_says_that_it_compiles(portrait_path, tmp_path):
    first, second = (run("align", portrait_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count("compiling") == 1 and second.stderr == ""
    assert first.stdout == second.stdout


def test_bad_files_are_reported_and_the_rest_go_on(portrait_path):
    Path("cut.jpg").write_bytes(portrait_path.read_bytes()[:9000])
    Path("bare").mkdir()
    done = run("align", "gone.jpg", "cut.jpg", "bare", portrait_path)
    *bad, good = lines(done)
    assert done.returncode == 1 and len(good["faces"]) == 1
    for line, cause in zip(bad, ("No such file", "truncated", "no images"), strict=True):
        assert cause in line["error"] and line["error"] in done.stderr
        assert line["faces"] == [] and line["width"] is None


def test_folders_are_searched_in_order_without_strays(portrait_path):
    put(portrait_path, "in/b.JPG", "in/a/顔 1.jpeg", "in/._b.JPG", "in/notes.txt")
    Path("in/a/loop").symlink_to("..")
    done = run("align", "in", PYTHONIOENCODING="ascii")
    assert [line["source"] for line in lines(done)] == ["in/a/顔 1.jpeg", "in/b.JPG"]


def test_a_name_that_is_not_utf8_still_gives_valid_json():
    name = os.fsdecode(b"caf\xe9.jpg")
    assert json.loads(image_line(name, None, [], None).decode())["source"] == name


def test_drawings_replace_neither_inputs_nor_each_other(portrait_path):
    put(portrait_path, "a/x.jpg", "b/x.jpg", "b/x-2.jpg")
    assert run("align", "a", "b", "--draw", "a").returncode == 0
    assert Path("a/x.jpg").read_bytes() == portrait_path.read_bytes()
    assert {path.name for path in Path("a").iterdir()} == {
        "x.jpg",
        "x-2.jpg",
        "x-3.jpg",
        "x-2-2.jpg",
    }


def test_drawings_show_visibility_and_are_not_read_back(aligner, portrait):
    Image.fromarray(portrait).save("whole.png")
    for _ in range(2):
        assert len(lines(run("align", ".", "--draw", "drawn"))) == 1
    (face,), drawn = aligner(portrait), Image.open("drawn/whole.png")
    seen = face.points[face.visibility >= 0.5].round().tolist()
    assert {drawn.getpixel(tuple(point)) for point in seen} == {VISIBLE}


def test_hidden_points_are_drawn_red(aligner, portrait):
    (face,) = aligner(portrait)
    face.visibility[8] = 0.2
    assert draw_faces(portrait, [face]).getpixel(tuple(face.points[8].round().tolist())) == HIDDEN


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--model", "file: damaged"), ("--draw", "file: cannot be made a folder")],
)
def test_a_bad_option_stops_with_a_message(portrait_path, option, cause):
    Path("file").write_text("text")
    done = run("align", portrait_path, option, "file")
    assert done.returncode == 1 and cause in done.stderr and done.stdout == ""


def test_models_shows_terms_and_cards():
    assert "non-commercial" in run("models").stdout.lower()
    assert json.loads(run("models", "default").stdout)["method"] == "network"
