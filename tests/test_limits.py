"""What is past a limit, or would reach outside its file, is refused before it costs anything."""

import io
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from fuzzing import saved, zipped
from PIL import Image

import pifa
from pifa.models import shipped_models

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

UNDER_A_CAP = """
import resource, sys, pifa, numpy
aligner = pifa.Aligner()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
for call in sys.argv[1:]:
    try:
        eval(call)
    except pifa.PifaError as error:
        print(str(error).replace("\\n", " "))
"""


def members():
    with zipfile.ZipFile(shipped_models()["open"]) as file:
        return {name: file.read(name) for name in file.namelist()}


def write_bomb(path, others, name, stated=None):
    """With a member of 300 MiB, which may state a smaller size."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for other, content in others.items():
            file.writestr(other, content)
        with file.open(name, "w") as member:
            for _ in range(300):
                member.write(bytes(2**20))
        file.getinfo(name).file_size = stated or 300 * 2**20


def png_that_states(width, height):
    png = saved(Image.new("RGB", (8, 8)).save, "PNG")
    head = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + head + struct.pack(">I", zlib.crc32(head)) + png[33:]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_each_limit_is_refused_within_128_mb():
    Path("wide.png").write_bytes(png_that_states(40_000, 40_000))
    Path("thin.png").write_bytes(png_that_states(50_000_000, 2))
    write_bomb("large.pifa", members(), "more.npy")
    write_bomb("lying.pifa", members(), "more.npy", stated=1000)
    write_bomb("labels.zip", {}, "a.pts")
    Path("deep.json").write_text("[" * 100_000)
    Path("deep.xml").write_text("<a>" * 100_000)
    Path("mats").mkdir()
    packed = zlib.compress(bytes(200 * 2**20), 1)
    Path("mats/a.mat").write_bytes(
        bytes(124) + b"\0\1IM" + struct.pack("<II", 15, len(packed)) + packed
    )
    causes = {
        "aligner('wide.png')": "the limit is 250,000,000 pixels",
        "aligner('thin.png')": "1,000,000 a side",
        "aligner(numpy.broadcast_to(0.5, (40_000, 40_000, 3)))": "250,000,000 pixels",
        "aligner(numpy.eye(9), numpy.broadcast_to([0, 0, 5, 5], (10**9, 4)))": "100,000 a call",
        "pifa.Aligner('large.pifa')": "the limit is 268,435,456",
        "pifa.Aligner('lying.pifa')": "Bad CRC",
        "pifa.read_labels('labels.zip')": "the limit is 16,777,216",
        "pifa.read_labels('mats')": "more than the limit",
        "pifa.read_labels('deep.json')": "100 levels",
        "pifa.read_labels('deep.xml')": "100 levels",
    }
    command = [sys.executable, "-c", UNDER_A_CAP, *causes]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    for line, cause in zip(done.stdout.splitlines(), causes.values(), strict=True):
        assert cause in line


def test_a_small_min_face_may_not_enlarge_a_photo_past_the_limit():
    with pytest.raises(pifa.OptionError, match="would enlarge it"):
        pifa.Aligner(min_face=10)(np.zeros((8000, 8000, 3), np.uint8))


@pytest.mark.parametrize("name", ["../a.pts", "/a.pts", "//a.pts", "a/../../b.pts"])
@pytest.mark.parametrize("read", [pifa.read_labels, pifa.Aligner])
def test_no_path_leaves_an_archive(name, read):
    Path("a.zip").write_bytes(zipped(members() | {name: b""}))
    with pytest.raises(pifa.PifaError, match="leaves the archive"):
        read("a.zip")


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (onnx.helper.make_node("MatMulIntegerToFloat", [], ["more"]), "repeats an operator"),
        (onnx.helper.make_node("Loop", ["", ""], ["more"]), "Loop"),
        (onnx.helper.make_node("ConstantOfShape", ["runs"], ["more"]), "ConstantOfShape"),
        (onnx.helper.make_node("QLinearConv", [], ["more"], pads=[10**6] * 4), "out of range"),
        (onnx.helper.make_node("Mean", [], ["more"], file="/etc/passwd"), "a setting"),
    ],
)
def test_a_graph_holds_only_what_our_trainers_write(node, cause):
    graph = onnx.load(io.BytesIO(members()["detector.onnx"]))
    graph.graph.node.append(node)
    Path("a.pifa").write_bytes(zipped(members() | {"detector.onnx": graph.SerializeToString()}))
    with pytest.raises(pifa.ModelError, match=cause):
        pifa.Aligner("a.pifa")


@pytest.mark.parametrize("model", shipped_models())
def test_wild_boxes_give_faces_that_can_be_drawn_and_cropped(model, portrait, rng):
    corners = rng.normal(size=(12, 2)) * 10 ** rng.uniform(0, 6, (12, 1))
    boxes = [
        *np.hstack([corners, corners + 10 ** rng.uniform(-2, 6, (12, 2))]),
        [-9e6, -9e6, 9e6, 9e6],
    ]
    faces = pifa.Aligner(model)(portrait, boxes)
    assert all(np.isfinite(face.points_3d).all() for face in faces)
    assert pifa.draw(portrait, faces).size == (512, 600)
    assert {pifa.crop(portrait, face).pixels.shape for face in faces} == {(112, 112, 3)}
