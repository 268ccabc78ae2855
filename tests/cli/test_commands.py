import csv
import json
import shlex
import signal
import subprocess
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from commands import call, command, lines, put, run
from PIL import Image

import pifa
from pifa.writers.drawing import HIDDEN, VISIBLE, draw

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_align_prints_every_field(aligner, portrait_path):
    done = run("align", portrait_path)
    (line,), (face,) = lines(done), aligner(portrait_path)
    (record,) = line.pop("faces")
    assert done.returncode == 0
    assert line == {"source": str(portrait_path), "width": 512, "height": 600, "error": None}
    for name in ("points", "contour_points", "points_3d", "shape", "visibility", "box", "score"):
        np.testing.assert_allclose(record.pop(name), getattr(face, name), atol=0.006)
    for name in ("eye_opening", "mouth_opening"):
        np.testing.assert_allclose(record.pop(name), getattr(face, name), atol=1e-3)
    for name in ("rotation", "yaw", "pitch", "roll"):
        np.testing.assert_allclose(record["pose"].pop(name), getattr(face.pose, name), atol=1e-3)
    for name in ("irises", "transform", "head_box"):
        np.testing.assert_allclose(record.pop(name), getattr(face, name), atol=0.006)
    assert record.pop("blendshapes") == pytest.approx(face.blendshapes, abs=1e-4)
    assert record.pop("gaze")["yaw"] == pytest.approx(face.gaze.yaw, abs=1e-3)
    assert record.pop("camera")["fx"] == pytest.approx(face.camera.fx, abs=0.006)
    assert record == {
        "pose": {},
        "self_occluded": face.self_occluded.tolist(),
        "view": "frontal",
        "id": None,
    }


def test_only_the_first_run_says_that_it_compiles(portrait_path, tmp_path):
    first, second = (run("align", portrait_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert (
        first.stderr.count("compiling") == 1 and second.stderr == "pifa: 1 file, 1 face, 0 errors\n"
    )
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


def test_drawings_replace_neither_inputs_nor_each_other(portrait_path):
    put(portrait_path, "a/x.jpg", "a/x-2.jpg", "b/x.jpg")
    for _ in range(2):  # the second run finds its own drawings, and adds none
        assert call("align", "a/x.jpg", "--draw", "a").returncode == 0
    assert Path("a/x.jpg").read_bytes() == portrait_path.read_bytes()
    assert sorted(path.name for path in Path("a").iterdir()) == ["x-2.jpg", "x-3.jpg", "x.jpg"]
    call("align", "a/x.jpg", "b", "--draw", "out")
    assert sorted(map(str, Path("out").rglob("*.jpg"))) == ["out/a/x.jpg", "out/b/x.jpg"]


def test_drawings_show_visibility_and_are_not_read_back(aligner, portrait):
    Image.fromarray(portrait).save("whole.png")
    for _ in range(2):
        assert len(lines(call("align", ".", "--draw", "drawn"))) == 1
    (face,), drawn = aligner(portrait), Image.open("drawn/whole.png")
    seen = face.points[face.visibility >= 0.5].round().tolist()
    assert {drawn.getpixel(tuple(point)) for point in seen} == {VISIBLE}


def test_hidden_points_are_drawn_red(aligner, portrait):
    (face,) = aligner(portrait)
    face.visibility[8] = 0.2
    assert draw(portrait, [face]).getpixel(tuple(face.points[8].round().tolist())) == HIDDEN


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


def test_a_photo_with_a_videos_extension_is_a_photo(portrait_path):
    put(portrait_path, "in/a.mp4")
    (line,) = lines(call("align", "in"))
    assert len(line["faces"]) == 1 and "frame" not in line


def test_the_version_is_the_packages():
    assert call("--version").stdout == f"pifa {pifa.__version__}\n" == f"pifa {version('pifa')}\n"


def test_an_early_ctrl_c_gives_no_traceback(portrait_path):
    process = subprocess.Popen(
        command("align", portrait_path),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )
    while "numpy" not in Path(f"/proc/{process.pid}/maps").read_text():
        time.sleep(0.001)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130


def test_a_closed_stdout_is_named(portrait_path):
    line = f"{shlex.join(command('align', portrait_path))} >&-"
    done = subprocess.run(line, shell=True, stderr=subprocess.PIPE, text=True)
    assert done.stderr == "pifa: the standard output is closed. Give --output\n"


def test_align_takes_a_camera_and_writes_meshes(portrait_path, tmp_path):
    exif, photo = Image.Exif(), tmp_path / "in" / "a.jpg"
    exif.get_ifd(0x8769)[0xA405] = 85  # the focal length on 35 mm film
    photo.parent.mkdir()
    Image.open(portrait_path).save(photo, exif=exif)
    meshes, drawing = tmp_path / "meshes", tmp_path / "drawn.png"
    run("align", photo, "-o", meshes, "--format", "obj", "--draw", drawing, "--show", "mesh,gaze")
    assert {"a.obj", "a.obj.mtl", "a.obj.jpg"} < {file.name for file in meshes.iterdir()}
    (row,) = csv.DictReader((meshes / "index.csv").read_text().splitlines())
    assert float(row["camera_fx"]) == pytest.approx(pifa.Camera.from_exif(photo).fx, abs=0.01)
    assert (np.asarray(Image.open(drawing)) == (0, 255, 255)).all(axis=2).sum() > 1000
    ((face,),) = (line["faces"] for line in lines(run("align", photo, "--fov", 90, "--mesh")))
    assert face["camera"]["fx"] == 256 and len(face["mesh"]) == 478
    refused = run("align", photo, "--camera", "0,500,1,1")
    assert refused.returncode == 1 and "above 0" in refused.stderr
