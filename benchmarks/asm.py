"""Repeat the multi-view ASM paper's experiments, and print the tables of docs/papers.md."""

import re
from pathlib import Path

import numpy as np
from accuracy import photos
from aflw import aflw21, in_memory
from peers import parser
from tables import table

import pifa
from pifa.asm.views import FRONTAL, RANGES, view_of
from pifa.evaluation.metrics import point_errors
from pifa.geometry.fitting import fit_faces, labelling_of
from pifa.geometry.scheme import FROM_68
from pifa.imaging.picture import Picture

VIEW_NAMES = "Frontal", "0-45", "30-60", "60-90"
LIMITS, CORRECT_BELOW = (3, 4, 5, 6, 8, 10, 15), 8


def within(yaws: np.ndarray, views: list[int], margin: float) -> np.ndarray:
    return (RANGES[views, 0] - margin <= yaws) & (yaws <= RANGES[views, 1] + margin)


def percent(flags) -> str:
    return f"{np.mean(flags):.1%}"


def validation_faces(data: Path, model: pifa.Model) -> tuple[pifa.Labels, np.ndarray]:
    """Those up to 90 degrees, and the yaw that is fitted to their labels."""
    labels, columns = aflw21(data)
    chosen = np.flatnonzero(columns["validation"])
    points, same = columns["points68"][chosen].astype(float), FROM_68[21].max(axis=1) == 1
    only_21 = np.flatnonzero(columns["state68"][chosen, 0] < 0)
    points[only_21[:, None], FROM_68[21][same].argmax(axis=1)] = labels.points[chosen[only_21]][
        :, same
    ]
    yaws = fit_faces(labelling_of(model.shape_model), points).state.yaw
    return in_memory(labels.take(chosen[np.abs(yaws) <= 90])), yaws[np.abs(yaws) <= 90]


def on_aflw(aligners: dict[str, pifa.Aligner], faces: pifa.Labels, yaws: np.ndarray) -> None:
    true_views, right, shares = np.array([*map(view_of, yaws)]), {}, {}
    groups = [np.abs(true_views - FRONTAL) == view for view in range(4)]
    for name, aligner in aligners.items():
        found = [
            aligner(image, [box])[0] for image, box in zip(faces.images, faces.boxes, strict=True)
        ]
        hits = within(yaws, [view_of(face.pose.yaw) for face in found], 10)
        right[name] = [percent(hits[group]) for group in groups]
        points = FROM_68[21] @ np.array([face.points for face in found])
        errors = np.nanmean(point_errors(points, faces.points, faces.boxes), axis=1)
        shares[name] = [*(percent(errors < limit) for limit in LIMITS), errors.mean()]
    table("View right", VIEW_NAMES, {"Faces": [group.sum() for group in groups]} | right)
    table("NME under", [*LIMITS, "Mean NME"], shares)


def from_wrong_views(
    aligners: dict[str, pifa.Aligner], faces: pifa.Labels, yaws: np.ndarray
) -> None:
    rows, rng = {name: [] for name in aligners}, np.random.default_rng(0)
    for away in range(4):
        views = np.array([*map(view_of, yaws)])
        steps = away * rng.choice((-1, 1), len(views))
        starts = np.where(np.abs(views + steps - FRONTAL) <= FRONTAL, views + steps, views - steps)
        for name, aligner in aligners.items():
            trials = zip(faces.images, faces.boxes, RANGES[starts].mean(axis=1), strict=True)
            ends = [
                aligner.model.core.fit(Picture.of(image), *start).view for image, *start in trials
            ]
            rows[name].append(percent(within(yaws, ends, 10)))
    table("View right, from a start", ["In the true view", "1 away", "2 away", "3 away"], rows)


def on_london(aligners: dict[str, pifa.Aligner], data: Path) -> None:
    """`default` is the judge."""
    judge, rows = pifa.Aligner(), {name: [] for name in aligners}
    for _, image in photos(data / "london/images.zip"):
        for truth in judge(image)[:1]:
            for name, aligner in aligners.items():
                errors = (
                    point_errors(face.points, truth.points, truth.box).mean()
                    for face in aligner(image)
                )
                rows[name].append(any(error < CORRECT_BELOW for error in errors))
    table(
        "London",
        ["Photos", "Correct"],
        {name: [len(own), percent(own)] for name, own in rows.items()},
    )


def on_pointing04(aligners: dict[str, pifa.Aligner], data: Path) -> None:
    rows = {name: [] for name in aligners}
    for file, image in photos(data / "pointing04/images.zip"):
        tilt, pan = map(int, re.findall(r"[+-]\d+", file))
        for name, aligner in aligners.items() if abs(tilt) <= 15 else ():
            rows[name].append(
                within(pan, [view_of(f.pose.yaw) for f in aligner(image)[:1]], 15).any()
            )
    table(
        "Pointing'04",
        ["Photos", "View right"],
        {name: [len(own), percent(own)] for name, own in rows.items()},
    )


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(model="asm")
    data, model, *_ = vars(options.parse_args()).values()
    aligners = {kind.upper(): pifa.Aligner(model, view_selection=kind) for kind in ("3d", "2d")}
    faces, yaws = validation_faces(data, aligners["3D"].model)
    on_aflw(aligners, faces, yaws)
    from_wrong_views(aligners, faces, yaws)
    on_london(aligners, data)
    on_pointing04(aligners, data)


if __name__ == "__main__":
    main()
