"""Repeat the multi-view ASM paper's experiments, and print the tables of docs/papers.md."""

from pathlib import Path

import numpy as np
import sets
from accuracy import from_boxes
from peers import parser
from tables import table

import pifa
from pifa.arrays import Flags, Floats, Integers
from pifa.asm.views import FRONTAL, RANGES, view_of
from pifa.evaluation.metrics import point_errors
from pifa.geometry.fitting import fit_faces, labelling_of
from pifa.geometry.scheme import FROM_68
from pifa.imaging.picture import Picture

Aligners = dict[str, pifa.Aligner]

VIEW_NAMES = "Frontal", "0-45", "30-60", "60-90"  # by how many views each is from the frontal one
NME_LIMITS, CORRECT_BELOW = (3, 4, 5, 6, 8, 10, 15), 8
# A view is right if the true yaw is within its range, give or take that yaw's error in degrees.
FITTED_YAW_ERROR, POINTING_YAW_ERROR = 10, 15


def views_of(yaws: Floats) -> Integers:
    return np.array([view_of(yaw) for yaw in yaws], int)


def is_right(views: Integers, true_yaws: Floats, margin: float) -> Flags:
    low, high = RANGES[views].T
    return (low - margin <= true_yaws) & (true_yaws <= high + margin)


def percent(flags: Flags) -> str:
    return f"{np.mean(flags):.1%}"


def validation_faces(data: Path, model: pifa.Model) -> tuple[pifa.Labels, Floats]:
    """AFLW's, up to 90 degrees, and the yaw that is fitted to their labels."""
    labels, columns = sets.aflw21(data)
    chosen = np.flatnonzero(columns["validation"])
    labels, points = labels.take(chosen), columns["points68"][chosen].astype(float)
    # A face without the 68 points gets those of them that are among AFLW's 21.
    has_only_21 = np.flatnonzero(columns["state68"][chosen, 0] == sets.UNKNOWN)
    is_shared = FROM_68[21].max(axis=1) == 1
    among_68 = FROM_68[21][is_shared].argmax(axis=1)
    points[np.ix_(has_only_21, among_68)] = labels.points[np.ix_(has_only_21, is_shared)]

    yaws = fit_faces(labelling_of(model.shape_model), points).state.yaw
    in_range = np.flatnonzero(np.abs(yaws) <= 90)
    return sets.in_memory(labels.take(in_range)), yaws[in_range]


def on_aflw(aligners: Aligners, faces: pifa.Labels, yaws: Floats) -> None:
    groups = [np.abs(views_of(yaws) - FRONTAL) == away for away in range(len(VIEW_NAMES))]
    right_views, shares = {"Faces": [group.sum() for group in groups]}, {}
    for name, aligner in aligners.items():
        found = from_boxes(aligner, faces.images, faces.boxes)
        hits = is_right(views_of([face.pose.yaw for face in found]), yaws, FITTED_YAW_ERROR)
        right_views[name] = [percent(hits[group]) for group in groups]
        points = FROM_68[21] @ np.array([face.points for face in found])
        errors = np.nanmean(point_errors(points, faces.points, faces.boxes), axis=1)
        shares[name] = [*(percent(errors < limit) for limit in NME_LIMITS), errors.mean()]
    table("View right", VIEW_NAMES, right_views)
    table("NME under", [*NME_LIMITS, "Mean NME"], shares)


def from_wrong_views(aligners: Aligners, faces: pifa.Labels, yaws: Floats) -> None:
    rows, rng, views = {name: [] for name in aligners}, np.random.default_rng(0), views_of(yaws)
    for away in range(4):
        steps = away * rng.choice((-1, 1), len(views))
        exists = np.abs(views + steps - FRONTAL) <= FRONTAL
        start_yaws = RANGES[np.where(exists, views + steps, views - steps)].mean(axis=1)
        for name, aligner in aligners.items():
            ends = [
                aligner.model.core.search_box(Picture.of(image), box, yaw).view
                for image, box, yaw in zip(faces.images, faces.boxes, start_yaws, strict=True)
            ]
            rows[name].append(percent(is_right(ends, yaws, FITTED_YAW_ERROR)))
    table("View right, from a start", ["In the true view", "1 away", "2 away", "3 away"], rows)


def on_london(aligners: Aligners, data: Path) -> None:
    """These photos have no labels, so `default` is the judge."""
    judge, results = pifa.Aligner(), {name: [] for name in aligners}
    for _, image in sets.photos(data / "london/images.zip"):
        for truth in judge(image)[:1]:
            for name, aligner in aligners.items():
                errors = [
                    point_errors(face.points, truth.points, truth.box) for face in aligner(image)
                ]
                results[name].append(any(error.mean() < CORRECT_BELOW for error in errors))
    table("London", ["Photos", "Correct"], counts_and_shares(results))


def on_pointing04(aligners: Aligners, data: Path) -> None:
    results = {name: [] for name in aligners}
    for photo in sets.pointing04(data, max_tilt=15):
        for name, aligner in aligners.items():
            views = views_of([face.pose.yaw for face in aligner(photo.image)[:1]])
            results[name].append(is_right(views, photo.pan, POINTING_YAW_ERROR).any())
    table("Pointing'04", ["Photos", "View right"], counts_and_shares(results))


def counts_and_shares(results: dict[str, list[bool]]) -> dict[str, list]:
    return {name: [len(flags), percent(flags)] for name, flags in results.items()}


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(model="asm")
    arguments = options.parse_args()
    aligners = {
        kind.upper(): pifa.Aligner(arguments.model, view_selection=kind) for kind in ("3d", "2d")
    }
    faces, yaws = validation_faces(arguments.data, aligners["3D"].model)
    on_aflw(aligners, faces, yaws)
    from_wrong_views(aligners, faces, yaws)
    on_london(aligners, arguments.data)
    on_pointing04(aligners, arguments.data)


if __name__ == "__main__":
    main()
