"""Each page's examples are run in order, in a folder of the files that they name."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import put, write_video
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Installs, recipes and benchmarks, which need the network or the data sets, and a cluster.
NOT_RUN = re.compile(r"(\w+=\S+ )*(pip|python3?|apt|cp|dask|hf|qemu\S+) |.*HOST")
RUN_ELSEWHERE = "exporting"  # by tests/exporting, whose tests share one export


def examples(page):
    for kind, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text("utf-8")):
        if kind == "python":
            yield [sys.executable, "-c", block.replace("camera:0", "clip.mp4")]
        elif kind in ("sh", "console"):
            for line in re.findall(r"(?m)^\$ (.+)" if kind == "console" else r".+", block):
                if not NOT_RUN.match(line):
                    yield ["bash", "-o", "pipefail", "-ec", line]


def write_labels(folder, images, points):
    (folder := Path(folder)).mkdir(exist_ok=True)
    document = {"images": [], "annotations": []}
    for i, (image, face) in enumerate(zip(images, points, strict=True)):
        Image.fromarray(image).save(folder / f"{i}.png")
        document["images"].append({"id": i, "file_name": f"{i}.png"})
        keypoints = np.column_stack([face, np.full(len(face), 2)]).ravel().tolist()
        document["annotations"].append({"image_id": i, "keypoints": keypoints})
    (folder / "labels.json").write_text(json.dumps(document))


@pytest.fixture
def named_files(in_scratch_folder, portrait_path, pair, labelled, unseen, bust, rng):
    put(portrait_path, "photo.jpg", "new.jpg", "holiday/a.jpg", "new-photos/a.jpg")
    Path("photos").mkdir()
    for i, image in enumerate(labelled[0]):
        Image.fromarray(image).save(f"photos/{i}.jpg")
    put(write_video("clip.mp4", [pair] * 5), "recordings/a.mp4")
    write_labels(".", *labelled), write_labels("train", *labelled), write_labels("test", *unseen)
    bust[0].export("head.obj")
    Path("scans").mkdir()
    for i in range(5):
        bust[0].copy().apply_scale(rng.uniform(0.93, 1.07, 3)).export(f"scans/{i}.glb")


@pytest.mark.usefixtures("named_files")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(examples(page)) and page.stem != RUN_ELSEWHERE],
    ids=lambda page: page.stem,
)
def test_the_examples_run(page):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in examples(page):
        done = subprocess.run(
            command, env=os.environ | {"PATH": path}, capture_output=True, timeout=200
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr.decode()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for name, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / name if name else page).exists()
        if heading:
            assert re.search(
                rf"(?mi)^#+ {heading.replace('-', '.')}$", target.read_text("utf-8")
            ), heading
