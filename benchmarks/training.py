"""Time training beside dlib's trainer, on the same 300-W faces, with each one's error."""

import os
import tempfile
import time
from pathlib import Path

import dlib
import numpy as np
from peers import Dlib, parser
from sets import aflw21, in_memory
from timing import in_new_process, peak_gigabytes

import pifa
from pifa.evaluation.metrics import point_errors
from pifa.geometry.windows import tight_boxes


def split(data: Path, count: int) -> tuple[pifa.Labels, pifa.Labels]:
    """So many training faces, and the common test set."""
    labels = pifa.read_labels(data / "300w/300w.zip")
    testing = np.array(["testset" in place for place in labels.places])
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(~testing))[:count]
    return labels.take(chosen), labels.take(np.flatnonzero(testing))


def train_dlib(labels: pifa.Labels, path: str) -> None:
    options = dlib.shape_predictor_training_options()
    options.num_threads = len(os.sched_getaffinity(0))
    faces = []
    for points in labels.points:
        box = dlib.rectangle(*map(round, tight_boxes(points)))
        parts = [dlib.point(round(x), round(y)) for x, y in points]
        faces.append([dlib.full_object_detection(box, parts)])
    dlib.train_shape_predictor(in_memory(labels).images, faces, options).save(path)


def row(data: Path, count: int, method: str) -> str:
    (labels, test), started = split(data, count), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        if method == "dlib":
            train_dlib(labels, path := f"{folder}/model")
        else:
            options = {"start": "default"} if method == "fine-tune" else {"method": method}
            pifa.train(labels, validation=0, **options).save(path := f"{folder}/model")
        seconds, megabytes = time.perf_counter() - started, Path(path).stat().st_size / 1e6
        predict = Dlib(path).points if method == "dlib" else _contour_points(pifa.Aligner(path))
    peak, test = peak_gigabytes(), in_memory(test)
    boxes = tight_boxes(test.points)
    found = np.array([predict(image, box) for image, box in zip(test.images, boxes, strict=True)])
    error = point_errors(found, test.points, boxes).mean()
    costs = f"{seconds:.0f} s | {peak:.1f} GB | {megabytes:.1f} MB"
    return f"| {method} | {len(labels)} | {costs} | {error:.2f} |"


def on_aflw(data: Path, count: int) -> str:
    """300-W is too small to show how the cost grows."""
    (labels, _), started = aflw21(data), time.perf_counter()
    pifa.train(labels.take(range(count)), scheme="aflw21", validation=0)
    peak = peak_gigabytes()
    return f"linear on {count} AFLW faces: {time.perf_counter() - started:.0f} s, {peak:.1f} GB"


def _contour_points(aligner: pifa.Aligner):
    return lambda image, box: aligner(image, [box])[0].contour_points


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--methods", nargs="+", default=["dlib", "linear", "fern", "asm", "fine-tune"]
    )
    options.add_argument("--faces", nargs="+", type=int, default=[150, 1500])
    options.add_argument("--aflw", nargs="*", type=int, default=[1700, 17_000])
    arguments = options.parse_args()
    print("| Trainer | Faces | Time | Memory | Model | NME |\n|---|---|---|---|---|---|")
    for count in arguments.faces:
        for method in arguments.methods:
            print(in_new_process(row, arguments.data, count, method), flush=True)
    for count in arguments.aflw:
        print(in_new_process(on_aflw, arguments.data, count), flush=True)


if __name__ == "__main__":
    main()
