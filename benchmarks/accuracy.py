"""Measure pifa beside its peers on the test sets. Nothing here may be used to tune a model."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from aflw import TestFaces, aflw21, aflw2000, in_memory
from peers import Dlib, MediaPipe, YuNet, nearest_box, nearest_vertices, parser

import pifa
from pifa.arrays import Floats, Integers, Pixels
from pifa.evaluation.metrics import by_yaw_band, f1, point_errors
from pifa.geometry.scheme import FROM_68
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.readers.images import read_image

# Most of YuNet's false faces are smaller than any that pifa searches for. This height in pixels
# leaves those out, and still keeps a tight box of a 40 px face.
SMALLEST_PEER_BOX = 30


def photos(path: Path, part: str = "") -> Iterator[tuple[str, Pixels]]:
    archive = zipfile.ZipFile(path)
    for name in archive.namelist():
        if part in name and name.endswith(".webp"):
            yield name, read_image(archive.read(name)).rgb


def bands(errors: list[float], yaws: list[float]) -> str:
    means = list(by_yaw_band(np.array(errors), np.array(yaws)).values())
    return " / ".join(f"{mean:.2f}" for mean in means) + f", mean {np.mean(means):.2f}"


def normalized_error(points: Floats, truth: Floats) -> float:
    return point_errors(points, truth, tight_boxes(truth)).mean()


def aflw_validation(aligner: pifa.Aligner, data: Path) -> None:
    labels, table = aflw21(data)
    chosen = np.flatnonzero(table["validation"])
    faces = in_memory(labels.take(chosen))
    pairs = zip(faces.images, faces.boxes, strict=True)
    points = FROM_68[21] @ np.array([aligner(image, [box])[0].points for image, box in pairs])
    errors = np.nanmean(point_errors(points, faces.points, faces.boxes), axis=1)
    print(f"AFLW validation faces, 21 points: {bands(errors, table['yaw'][chosen])}")


def from_boxes(aligner: pifa.Aligner, images: list[Pixels], boxes: Floats) -> list[pifa.Face]:
    return [aligner(image, [box])[0] for image, box in zip(images, boxes, strict=True)]


def errors_of(found: list[pifa.Face], truth: Floats) -> Floats:
    return point_errors(np.array([face.points for face in found]), truth, tight_boxes(truth)).mean(
        axis=1
    )


def other_boxes(
    aligner: pifa.Aligner, faces: TestFaces, tight: Floats, dlib: Dlib, yunet: YuNet
) -> None:
    """`tight` are the errors from the labels' own boxes."""
    boxes = tight_boxes(faces.truth)
    moved = boxes + box_sides(boxes)[:, None] * np.random.default_rng(0).uniform(
        -0.1, 0.1, boxes.shape
    )
    errors = errors_of(from_boxes(aligner, faces.images, moved), faces.truth)
    print(f"NME, each box edge moved by up to 10%: {bands(errors, faces.yaws)}")
    for name, detect in (
        ("YuNet", lambda rgb: yunet.boxes(rgb[..., ::-1].copy())),
        ("dlib", dlib.boxes),
    ):
        theirs = np.array(
            [
                nearest_box(detect(image), box)
                for image, box in zip(faces.images, boxes, strict=True)
            ]
        )
        own = faces.take(found := np.flatnonzero(np.isfinite(theirs[:, 0])))
        errors = errors_of(from_boxes(aligner, own.images, theirs[found]), own.truth)
        print(f"NME from {name}'s boxes of {len(found)} faces: {bands(errors, own.yaws)}")
        print(f"  from their tight boxes: {bands(tight[found], own.yaws)}")


def hidden_points(found: list[pifa.Face], states: Integers) -> None:
    known = states[:, 0] >= 0
    states, turned = (
        states[known, 17:],
        np.array([face.self_occluded[17:] for face in found])[known],
    )
    hidden = np.array([face.visibility[17:] < 0.5 for face in found])[known]
    covered = f1(hidden[states > 0], states[states > 0] == 1)
    print(f"F1 of self_occluded {f1(turned, states == 0):.3f}, of covered points {covered:.3f}")
    print(f"F1 of all hidden points {f1(hidden, states != 2):.3f}")


def manual_points(found: list[pifa.Face], faces: TestFaces, peer: MediaPipe) -> None:
    """MediaPipe's vertices are those that match the labels best, on these very faces."""
    own, not_ears = (
        faces.take(frontal := np.flatnonzero(np.abs(faces.yaws) <= 30)),
        np.r_[:12, 13:16, 17:21],
    )
    labels, vertices = own.points21[:, not_ears], peer.points(own.images)[0]
    ours, theirs = (
        np.array([found[i].mapped(21)[not_ears] for i in frontal]),
        vertices[:, nearest_vertices(vertices, labels)],
    )
    errors = np.array(
        [
            np.ma.masked_invalid(point_errors(points, labels, tight_boxes(own.truth)))
            .mean(axis=1)
            .filled(np.nan)
            for points in (ours, theirs)
        ]
    )
    both = errors[:, errors[1] < 10]  # it also finds the wrong face, or none
    print(f"Manual points of {both.shape[1]} faces within 30 degrees:", end=" ")
    print("pifa {:.2f}, MediaPipe {:.2f}".format(*both.mean(axis=1)))


def common_300w(aligner: pifa.Aligner, dlib: Dlib, data: Path) -> None:
    archive, errors = zipfile.ZipFile(data / "300w/300w.zip"), []
    for name, image in photos(data / "300w/300w.zip", "testset"):
        truth = np.loadtxt(archive.open(name.replace(".webp", ".pts")), skiprows=3, max_rows=68) - 1
        box = tight_boxes(truth)
        found = (
            aligner(image, [box])[0].contour_points,
            dlib.points(
                image, np.where(np.isnan(own := nearest_box(dlib.boxes(image), box)), box, own)
            ),
        )
        errors.append([normalized_error(points, truth) for points in found])
    print(
        "300-W common set, contour_points: pifa {:.2f}, dlib {:.2f}".format(
            *np.mean(errors, axis=0)
        )
    )


def pointing04(aligner: pifa.Aligner, data: Path) -> None:
    """Photos of people looking at marked spots: a check of the signs that needs no fitted label."""
    rows, total = [], 0
    for name, image in photos(data / "pointing04/images.zip"):
        tilt, pan = map(int, re.findall(r"[+-]\d+", name))
        if abs(tilt) <= 30:
            total += 1
            rows += [(pan, face.pose.yaw, -tilt, face.pose.pitch) for face in aligner(image)[:1]]
    pan, yaw, nod, pitch = np.array(rows).T
    print(
        f"Pointing'04, tilt within 30: {len(rows)} of {total} found; yaw against pan "
        f"r = {np.corrcoef(pan, yaw)[0, 1]:.2f}, "
        f"pitch against tilt r = {np.corrcoef(nod, pitch)[0, 1]:.2f}"
    )


def detection(title: str, detect: Callable[[Pixels], Floats], data: Path) -> None:
    houses = [len(detect(image)) for _, image in photos(data / "scenes/train.zip", "houses/")]
    labels = json.loads(zipfile.ZipFile(data / "scenes/wider_test.zip").read("boxes.json"))
    hits, false = [], 0
    for name, image in photos(data / "scenes/wider_test.zip"):
        truth = np.reshape(labels[name], (-1, 4))
        found = np.zeros(len(truth), bool)
        for centre in box_centres(detect(image)):
            free = np.flatnonzero(
                ((truth[:, :2] <= centre) & (centre <= truth[:, 2:])).all(1) & ~found
            )
            found[
                free[np.argsort(np.linalg.norm(box_centres(truth[free]) - centre, axis=1))[:1]]
            ] = True
            false += not len(free)
        hits += found[truth[:, 3] - truth[:, 1] >= 40].tolist()
    print(
        f"{title}: {sum(houses)} false faces on {len(houses)} house photos; WIDER FACE "
        f"from 40 px, {sum(hits)} of {len(hits)} found, {false} false faces"
    )


def larger(boxes: Floats) -> Floats:
    return boxes[boxes[:, 3] - boxes[:, 1] >= SMALLEST_PEER_BOX]


def main() -> None:
    arguments = parser(__doc__).parse_args()
    aligner, dlib, data = pifa.Aligner(arguments.model), Dlib(arguments.dlib), arguments.data
    yunet = YuNet(data)
    labels, faces = aflw2000(data)
    print(pifa.evaluate(aligner, labels).rounded())
    found = from_boxes(aligner, faces.images, boxes := tight_boxes(faces.truth))
    theirs = np.array([dlib.points(*own) for own in zip(faces.images, boxes, strict=True)])
    print(
        f"NME of dlib: {bands(point_errors(theirs, faces.truth, boxes).mean(axis=1), faces.yaws)}"
    )
    other_boxes(aligner, faces, errors_of(found, faces.truth), dlib, yunet)
    hidden_points(found, faces.states)
    if arguments.mediapipe:
        manual_points(found, faces, MediaPipe(arguments.mediapipe))
    aflw_validation(aligner, data)
    common_300w(aligner, dlib, data)
    pointing04(aligner, data)
    detection("pifa", lambda rgb: np.reshape([face.box for face in aligner(rgb)], (-1, 4)), data)
    detection("YuNet", lambda rgb: yunet.boxes(rgb[..., ::-1].copy()), data)
    detection("YuNet's larger boxes", lambda rgb: larger(yunet.boxes(rgb[..., ::-1].copy())), data)
    detection("YuNet at half size", lambda rgb: yunet.boxes_at_half_size(rgb[..., ::-1]), data)


if __name__ == "__main__":
    main()
