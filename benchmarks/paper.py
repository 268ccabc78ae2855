"""Repeat the PIFA paper's experiments, and print the tables of docs/papers.md.

Models are kept in the work folder, so a second run only measures.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from ablations import ABLATIONS, train_ablation
from aflw import PAPER_TEST, PAPER_TRAIN, aflw21, in_memory
from tables import table

import pifa
from pifa.evaluation.metrics import aligned, point_errors
from pifa.geometry.scheme import FROM_68
from pifa.geometry.windows import box_centres, box_sides, square_boxes, tight_boxes
from pifa.training.features.samples import Samples

MODELS = [(method, preset) for preset in ("paper", "best") for method in ("linear", "fern")]
AFW_POINTS = [7, 10, 14, 17, 19, 18]  # eye centres, nose tip, mouth corners, mouth centre
YAW_EDGES = -54, -18, 18, 54


def train(data: Path, path: Path, method: str, preset: str, ablation: str | None) -> None:
    labels, table = aflw21(data)
    labels, started = labels.take(np.flatnonzero(table["paper_split"] == PAPER_TRAIN)), time.time()
    if ablation:
        model = train_ablation(labels, method, preset, ablation)
    else:
        model = pifa.train(labels, method, scheme="aflw21", preset=preset, validation=0)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    replace(model, card={"cost": [time.time() - started, gigabytes]}).save(path)


def trained(
    data: Path, work: Path, method: str, preset: str, ablation: str | None = None
) -> pifa.Model:
    path = work / f"{method}-{preset}-{ablation or 'whole'}.pifa"
    if not path.exists():
        with ProcessPoolExecutor(1) as own_process:  # so that its peak memory is its own
            own_process.submit(train, data, path, method, preset, ablation).result()
    return pifa.Model.load(path)


def align(model: pifa.Model, labels: pifa.Labels, field: str = "contour_points") -> np.ndarray:
    aligner, pairs = pifa.Aligner(model), zip(labels.images, labels.boxes, strict=True)
    return np.array([getattr(aligner(image, [box])[0], field) for image, box in pairs])


def errors(model: pifa.Model, test: pifa.Labels) -> np.ndarray:
    return point_errors(align(model, test), test.points, test.boxes)


def nme(by_point: np.ndarray) -> float:
    return float(np.nanmean(by_point, axis=1).mean())


def as_aflw(labels: pifa.Labels) -> pifa.Labels:
    """68 points as AFLW's 21, in square boxes like those of its crops."""
    boxes = tight_boxes(labels.points)
    squares = square_boxes(box_centres(boxes), box_sides(boxes))
    return replace(in_memory(labels), points=FROM_68[21] @ labels.points, boxes=squares)


def by_layer(model: pifa.Model, test: pifa.Labels, shares: list[float]) -> list[float]:
    """The NME after those shares of the layers. The last regressor, with the score, is none."""
    cascade, found = model.cascade, []
    samples = Samples(model.shape_model, list(test.images), cascade.start(test.boxes))
    layers = cascade.regressors[:-1]
    for first, last in pairwise(round(share * len(layers)) for share in [0, *shares]):
        samples.apply(layers[first:last])
        found.append(nme(point_errors(samples.estimate.points[:, :21], test.points, test.boxes)))
    return found


def on_afw(model: pifa.Model, afw: pifa.Labels) -> list[float]:
    distances = np.linalg.norm(align(model, afw) - afw.points, axis=2)[:, AFW_POINTS]
    eyes = np.linalg.norm(afw.points[:, 7] - afw.points[:, 10], axis=1, keepdims=True)
    by_box = 100 * distances / box_sides(afw.boxes)[:, None]
    return [distances.mean(), by_box.mean(), (100 * distances[:, :5] / eyes).mean()]


def in_3d(model: pifa.Model, faces: pifa.Labels, boxes: np.ndarray) -> list:
    truths = np.dstack([faces.points, faces.depths @ FROM_68[21].T])
    shapes, mean = align(model, faces, "shape"), model.shape_model.mean[:21]
    own, fixed = (
        point_errors(aligned(found, truths), truths, boxes).mean()
        for found in (shapes, np.broadcast_to(mean, shapes.shape))
    )
    return [own, fixed, f"{1 - own / fixed:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
    parser.add_argument("work", type=Path, help="where the trained models are kept")
    data, work = vars(parser.parse_args()).values()
    work.mkdir(parents=True, exist_ok=True)
    models = {
        f"{method}, `{preset}`": trained(data, work, method, preset) for method, preset in MODELS
    }
    labels, columns = aflw21(data)
    chosen = np.flatnonzero(columns["paper_split"] == PAPER_TEST)
    test, bins = in_memory(labels.take(chosen)), np.digitize(columns["yaw"][chosen], YAW_EDGES)

    found, rows = {name: errors(model, test) for name, model in models.items()}, {}
    for name, model in models.items():
        started, (seconds, gigabytes) = time.perf_counter(), model.card["cost"]
        errors(model, test)
        speed = round(len(test) / (time.perf_counter() - started))
        mape = np.nanmean(found[name]) * box_sides(test.boxes[0]) / 100
        rows[name] = [nme(found[name]), mape, speed, f"{seconds:.0f} s, {gigabytes:.1f} GB"]
    table("Model", ["NME", "MAPE", "Faces a second", "Training"], rows)
    by_yaw = {name: [nme(own[bins == i]) for i in range(5)] for name, own in found.items()}
    table("Yaw", [-72, -36, 0, 36, 72], by_yaw)
    scheme, by_point = next(iter(models.values())).scheme, np.nanmean([*found.values()], axis=1)
    folded = (by_point + by_point[:, scheme.mirror]) / 2
    names = {i: name for i, name in enumerate(scheme.names) if not name.startswith("left_")}
    table(
        "Landmark",
        [*models],
        {name.removeprefix("right_"): folded[:, i] for i, name in names.items()},
    )
    shares = [0, 0.1, 0.2, 0.4, 0.6, 0.8, 1]
    rows = {name: by_layer(model, test, shares) for name, model in models.items()}
    table("Share of the layers", [f"{share:.0%}" for share in shares], rows)

    frontal = pifa.read_labels(data / "300w/300w.zip")
    afw = as_aflw(frontal.take([i for i, place in enumerate(frontal.places) if "/afw/" in place]))
    heads = ["MAPE, 6 points", "NME, 6 points", "NME by the eyes' distance, 5 points"]
    table(f"AFW, {len(afw)} faces", heads, {name: on_afw(m, afw) for name, m in models.items()})
    benchmark = pifa.read_labels(data / "aflw2000/AFLW2000.zip")
    faces, boxes = as_aflw(benchmark), tight_boxes(benchmark.points)
    rows = {name: in_3d(model, faces, boxes) for name, model in models.items()}
    for name in "linear", "fern", "default":
        report = pifa.evaluate(name, benchmark)
        own, fixed = report.nme_3d, report.mean_shape_nme_3d
        rows[f"shipped `{name}`, 68 points"] = [own, fixed, f"{1 - own / fixed:.1%}"]
    table("AFLW2000-3D", ["3D NME", "Its mean shape's", "Lower by"], rows)

    rows, profiles = {}, np.isin(bins, (0, 4))
    for (name, whole), (method, preset) in zip(found.items(), MODELS, strict=True):
        others = [errors(trained(data, work, method, preset, kind), test) for kind in ABLATIONS]
        rows[name] = [f"{nme(own):.2f} ({nme(own[profiles]):.2f})" for own in (whole, *others)]
    table("NME (beyond 54°)", ["Whole", "Without visibility", "Plain 2D cascade"], rows)


if __name__ == "__main__":
    main()
