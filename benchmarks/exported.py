"""The exported graphs beside `Aligner`: their error, their time, and their time in Chromium."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sets import TestFaces, aflw2000
from tables import table
from timing import in_turns, shown

import pifa
from pifa.evaluation.metrics import by_yaw_band, point_errors

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import chromium, serving
from graphs import Graphs
from photos import sample_photo

MODELS = "default", "accurate", "open", "open-accurate"
TIMED_FACES = 100
SEARCH_EVERY = 4  # of the photos
PHOTO_SIDE = 450  # as AFLW2000's
# MediaPipe reports its use to Google, unless the page forbids that.
PAGE = """<meta http-equiv="Content-Security-Policy" content="connect-src 'self'">"""


def nme(points: list, faces: TestFaces) -> float:
    errors = point_errors(np.array(points), faces.truth, faces.boxes).mean(axis=1)
    return float(np.mean(list(by_yaw_band(errors, faces.yaws).values())))


def compare(name: str, graphs: Graphs, faces: TestFaces) -> list:
    aligner, pairs = pifa.Aligner(name), list(zip(faces.images, faces.boxes, strict=True))
    own = nme([aligner(image, [box])[0].points for image, box in pairs], faces)
    exported = nme([graphs(image, [box])["points"][0] for image, box in pairs], faces)
    searched, timed = faces.images[::SEARCH_EVERY], pairs[:TIMED_FACES]
    same = [len(aligner(image)) == len(graphs(image)["score"]) for image in searched]
    times = in_turns(
        lambda: [aligner(image, [box])[0].mesh for image, box in timed],
        lambda: [graphs(image, [box]) for image, box in timed],
        rounds=3,
    )
    shown_times = [shown(seconds / len(timed)) for seconds in times]
    return [f"{own:.3f}", f"{exported:.3f}", f"{np.mean(same):.1%}", *shown_times]


def in_chromium(work: Path, models: list[str], node_modules: Path, task: Path | None) -> dict:
    photo = sample_photo("astronaut.png")[:PHOTO_SIDE, :PHOTO_SIDE]
    box = pifa.Aligner()(photo)[0].box.tolist()
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(photo).save(Path(folder, "photo.png"))
        Path(folder, "index.html").write_text(PAGE)
        shutil.copy(Path(__file__).with_suffix(".js"), folder)
        links = {"node_modules": node_modules} | {name: work / name for name in models}
        for name, target in (links | ({"face_landmarker.task": task} if task else {})).items():
            Path(folder, name).symlink_to(target.resolve())
        with serving(folder) as (address, _), chromium("--enable-unsafe-swiftshader") as browser:
            browser.set_script_timeout(110)
            browser.get(address)
            script = "return import('/exported.js').then(({measure}) => measure(...arguments))"
            times = browser.execute_script(script, models, box, task is not None)
    return {name: [shown(milliseconds / 1000)] for name, milliseconds in times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the graphs. Those in it are reused")
    parser.add_argument("--data", type=Path, help="the data folder, for AFLW2000-3D")
    parser.add_argument("--node-modules", type=Path, help="with onnxruntime-web, for Chromium")
    parser.add_argument("--task", type=Path, help="for @mediapipe/tasks-vision in those modules")
    parser.add_argument("--models", nargs="+", default=MODELS)
    arguments = parser.parse_args()

    work, models = arguments.work, list(arguments.models)
    for name in models:
        if not (work / name / "aligner.onnx").exists():
            pifa.export(name, work / name)
    if arguments.data:
        _, faces = aflw2000(arguments.data)
        heads = ["NME, Aligner", "NME, graphs", "As many faces", "Aligner", "Graphs"]
        table("Model", heads, {name: compare(name, Graphs(work / name), faces) for name in models})
    if arguments.node_modules:
        rows = in_chromium(work, models, arguments.node_modules, arguments.task)
        table("In Chromium", ["One face"], rows)


if __name__ == "__main__":
    main()
