"""Repeat the PIFA paper's experiments, and print the tables of docs/papers.md.

Models are kept in the work folder, so a second run only measures.
"""

import argparse
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from ablations import ABLATIONS, train_ablation
from sets import PAPER_TEST, PAPER_TRAIN, aflw21, in_memory
from tables import table
from timing import in_new_process, peak_gigabytes

import pifa
from pifa.evaluation.metrics import aligned, point_errors
from pifa.geometry.scheme import FROM_68, Scheme
from pifa.geometry.windows import box_centres, box_sides, square_boxes, tight_boxes
from pifa.training.features.samples import Samples

MODELS = [(method, preset) for preset in ("paper", "best") for method in ("linear", "fern")]
AFW_POINTS = [7, 10, 14, 17, 19, 18]  # eye centres, nose tip, mouth corners, mouth centre
AFLW_EYES = 7, 10
YAW_BINS, YAW_EDGES = [-72, -36, 0, 36, 72], (-54, -18, 18, 54)
LAYER_SHARES = [0, 0.1, 0.2, 0.4, 0.6, 0.8, 1]

Models = dict[str, pifa.Model]


def train(data: Path, path: Path, method: str, preset: str, ablation: str | None) -> None:
    labels, table = aflw21(data)
    labels, started = labels.take(np.flatnonzero(table["paper_split"] == PAPER_TRAIN)), time.time()
    if ablation:
        model = train_ablation(labels, method, preset, ablation)
    else:
        model = pifa.train(labels, method, scheme="aflw21", preset=preset, validation=0)
    replace(model, card={"cost": [time.time() - started, peak_gigabytes()]}).save(path)


def trained(
    data: Path, work: Path, method: str, preset: str, ablation: str | None = None
) -> pifa.Model:
    path = work / f"{method}-{preset}-{ablation or 'whole'}.pifa"
    if not path.exists():
        in_new_process(train, data, path, method, preset, ablation)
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
    """The NME after those shares of the layers, without the last regressor, the score's."""
    cascade, found = model.cascade, []
    samples = Samples(model.shape_model, list(test.images), cascade.start(test.boxes))
    layers = cascade.regressors[:-1]
    for first, last in pairwise(round(share * len(layers)) for share in [0, *shares]):
        samples.apply(layers[first:last])
        found.append(nme(point_errors(samples.estimate.points[:, :21], test.points, test.boxes)))
    return found


def on_afw(model: pifa.Model, afw: pifa.Labels) -> list[float]:
    distances = np.linalg.norm(align(model, afw) - afw.points, axis=2)[:, AFW_POINTS]
    right_eye, left_eye = afw.points[:, AFLW_EYES].swapaxes(0, 1)
    eyes = np.linalg.norm(right_eye - left_eye, axis=1, keepdims=True)
    by_box = 100 * distances / box_sides(afw.boxes)[:, None]
    return [distances.mean(), by_box.mean(), (100 * distances[:, :5] / eyes).mean()]


def in_3d(model: pifa.Model, faces: pifa.Labels, boxes: np.ndarray) -> list:
    truths = np.dstack([faces.points, faces.depths @ FROM_68[21].T])
    shapes, mean = align(model, faces, "shape"), model.shape_model.mean[:21]
    of_shapes = point_errors(aligned(shapes, truths), truths, boxes).mean()
    of_mean = point_errors(
        aligned(np.broadcast_to(mean, shapes.shape), truths), truths, boxes
    ).mean()
    return beside_mean_shape(of_shapes, of_mean)


def beside_mean_shape(error: float, mean_shapes_error: float) -> list:
    return [error, mean_shapes_error, f"{1 - error / mean_shapes_error:.1%}"]


def overview(models: Models, test: pifa.Labels) -> None:
    rows = {}
    for name, model in models.items():
        errors(model, test.take([0]))  # This compiles what the model needs.
        started = time.perf_counter()
        by_point = errors(model, test)
        speed = round(len(test) / (time.perf_counter() - started))
        mape = np.nanmean(by_point) * box_sides(test.boxes[0]) / 100  # All boxes are equal.
        seconds, gigabytes = model.card["cost"]
        rows[name] = [nme(by_point), mape, speed, f"{seconds:.0f} s, {gigabytes:.1f} GB"]
    table("Model", ["NME", "MAPE", "Faces a second", "Training"], rows)


def by_landmark(found: dict[str, np.ndarray], scheme: Scheme) -> None:
    """Each point together with its mirror image."""
    by_point = np.nanmean(list(found.values()), axis=1)
    paired = (by_point + by_point[:, scheme.mirror]) / 2
    rows = {
        name.removeprefix("right_"): paired[:, i]
        for i, name in enumerate(scheme.names)
        if not name.startswith("left_")
    }
    table("Landmark", list(found), rows)


def afw_table(models: Models, data: Path) -> None:
    frontal = pifa.read_labels(data / "300w/300w.zip")
    afw = as_aflw(frontal.take([i for i, place in enumerate(frontal.places) if "/afw/" in place]))
    heads = ["MAPE, 6 points", "NME, 6 points", "NME by the eyes' distance, 5 points"]
    rows = {name: on_afw(model, afw) for name, model in models.items()}
    table(f"AFW, {len(afw)} faces", heads, rows)


def table_in_3d(models: Models, data: Path) -> None:
    benchmark = pifa.read_labels(data / "aflw2000/AFLW2000.zip")
    faces, boxes = as_aflw(benchmark), tight_boxes(benchmark.points)
    rows = {name: in_3d(model, faces, boxes) for name, model in models.items()}
    for name in "linear", "fern", "default":
        report = pifa.evaluate(name, benchmark)
        rows[f"shipped `{name}`, 68 points"] = beside_mean_shape(
            report.nme_3d, report.mean_shape_nme_3d
        )
    table("AFLW2000-3D", ["3D NME", "Its mean shape's", "Lower by"], rows)


def ablation_table(data: Path, work: Path, test: pifa.Labels, is_profile: np.ndarray) -> None:
    rows = {}
    for method, preset in MODELS:
        cells = rows[title(method, preset)] = []
        for ablation in None, *ABLATIONS:
            by_point = errors(trained(data, work, method, preset, ablation), test)
            cells.append(f"{nme(by_point):.2f} ({nme(by_point[is_profile]):.2f})")
    table("NME (beyond 54°)", ["Whole", "Without visibility", "Plain 2D cascade"], rows)


def title(method: str, preset: str) -> str:
    return f"{method}, `{preset}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
    parser.add_argument("work", type=Path, help="where the trained models are kept")
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    models = {
        title(method, preset): trained(data, work, method, preset) for method, preset in MODELS
    }
    labels, columns = aflw21(data)
    chosen = np.flatnonzero(columns["paper_split"] == PAPER_TEST)
    test, bins = in_memory(labels.take(chosen)), np.digitize(columns["yaw"][chosen], YAW_EDGES)

    overview(models, test)
    found = {name: errors(model, test) for name, model in models.items()}
    by_yaw = {
        name: [nme(by_point[bins == i]) for i in range(len(YAW_BINS))]
        for name, by_point in found.items()
    }
    table("Yaw", YAW_BINS, by_yaw)
    by_landmark(found, Scheme.built_in("aflw21"))
    rows = {name: by_layer(model, test, LAYER_SHARES) for name, model in models.items()}
    table("Share of the layers", [f"{share:.0%}" for share in LAYER_SHARES], rows)
    afw_table(models, data)
    table_in_3d(models, data)
    ablation_table(data, work, test, is_profile=np.isin(bins, (0, len(YAW_EDGES))))


if __name__ == "__main__":
    main()
