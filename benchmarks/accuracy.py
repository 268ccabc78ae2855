"""Measure pifa beside its peers on the test sets. Nothing here may be used to tune a model."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from aflw import aflw21, in_memory
from peers import Dlib, YuNet, parser
from PIL import Image

import pifa
from pifa.arrays import Floats, Pixels
from pifa.evaluation.metrics import by_yaw_band, f1, point_errors
from pifa.geometry.scheme import AFLW_FROM_68
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.readers.images import read_image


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
    points = AFLW_FROM_68 @ np.array([aligner(image, [box])[0].points for image, box in pairs])
    errors = np.nanmean(point_errors(points, faces.points, faces.boxes), axis=1)
    print(f"AFLW validation faces, 21 points: {bands(errors, table['yaw'][chosen])}")


def aflw2000(aligner: pifa.Aligner, dlib: Dlib, data: Path) -> None:
    labels = in_memory(pifa.read_labels(data / "aflw2000/AFLW2000.zip"))
    print(pifa.evaluate(aligner, labels).rounded())
    manual = np.load(data / "aflw2000/manual_labels.npz")
    states = dict(
        zip((Path(name).stem for name in manual["image"]), manual["state68"], strict=True)
    )
    rng, yaws, loose, theirs, flags = np.random.default_rng(0), labels.angles[:, 1], [], [], []
    for place, image, truth in zip(labels.places, labels.images, labels.points, strict=True):
        name, box = Path(place).stem, tight_boxes(truth)
        face, jittered = aligner(image, [box, box + box_sides(box) * rng.uniform(-0.1, 0.1, 4)])
        loose.append(normalized_error(jittered.points, truth))
        theirs.append(normalized_error(dlib.points(image, box), truth))
        if states[name][0] >= 0:
            flags.append((states[name][17:], face.self_occluded[17:], face.visibility[17:] < 0.5))
    state, turned, hidden = (np.array(column) for column in zip(*flags, strict=True))
    print(f"NME, each box edge moved by up to 10%: {bands(loose, yaws)}")
    print(f"NME of dlib, whose jaw follows the outline: {bands(theirs, yaws)}")
    print(
        f"F1 of self_occluded {f1(turned, state == 0):.2f}, of hidden {f1(hidden, state != 2):.2f}"
    )


def common_300w(aligner: pifa.Aligner, dlib: Dlib, data: Path) -> None:
    archive, errors = zipfile.ZipFile(data / "300w/300w.zip"), []
    for name, image in photos(data / "300w/300w.zip", "testset"):
        truth = np.loadtxt(archive.open(name.replace(".webp", ".pts")), skiprows=3, max_rows=68) - 1
        box = tight_boxes(truth)
        found = (
            aligner(image, [box])[0].contour_points,
            dlib.points(image, dlib.own_box(image, box)),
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


def tilted(aligner: pifa.Aligner, data: Path) -> None:
    images = [Image.fromarray(image) for _, image in photos(data / "london/images.zip")][1::9]
    for tilt in 30, 45, 60:
        found = [
            aligner(image.rotate(tilt * (-1) ** i, Image.BILINEAR))
            for i, image in enumerate(images)
        ]
        print(f"London, tilted by {tilt} degrees: {np.mean([*map(bool, found)]):.0%} found")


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


def main() -> None:
    arguments = parser(__doc__).parse_args()
    aligner, dlib, data = pifa.Aligner(arguments.model), Dlib(arguments.dlib), arguments.data
    yunet = YuNet(data)
    aflw2000(aligner, dlib, data)
    aflw_validation(aligner, data)
    common_300w(aligner, dlib, data)
    pointing04(aligner, data)
    tilted(aligner, data)
    detection("pifa", lambda rgb: np.reshape([face.box for face in aligner(rgb)], (-1, 4)), data)
    detection("YuNet", lambda rgb: yunet.boxes(rgb[..., ::-1].copy()), data)


if __name__ == "__main__":
    main()
