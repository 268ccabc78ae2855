"""Measure pifa beside its peers on the test sets. Nothing here may be used to tune a model."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sets
from peers import Dlib, MediaPipe, YuNet, nearest_box, nearest_vertices, parser
from sets import INNER, TestFaces

import pifa
from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.evaluation.metrics import by_yaw_band, f1, point_errors
from pifa.geometry.scheme import FROM_68
from pifa.geometry.windows import box_centres, box_sides, tight_boxes

BOX_ERROR = 0.1  # of its side, by which each edge of a rough box is moved at most
FRONTAL_YAW = 30
AFLW_EARS = [12, 16]  # of its 21 points. Neither model has them
PEER_FAILED = 10  # NME, from which MediaPipe has found another face
SMALLEST_COUNTED = 40  # pixels: the height of WIDER FACE's boxes that must be found
# Most of YuNet's false faces are smaller than any that pifa searches for. This height in pixels
# leaves those out, and still keeps a tight box of a 40 px face.
SMALLEST_PEER_BOX = 30


def bands(errors: Floats, yaws: Floats) -> str:
    means = list(by_yaw_band(errors, yaws).values())
    return " / ".join(f"{mean:.2f}" for mean in means) + f", mean {np.mean(means):.2f}"


def from_boxes(aligner: pifa.Aligner, images: list[Pixels], boxes: Floats) -> list[pifa.Face]:
    return [aligner(image, [box])[0] for image, box in zip(images, boxes, strict=True)]


def nme(points: Floats, truth: Floats) -> Floats:
    """Of each of (...,N,2) faces, over the tight box of its true points."""
    return point_errors(points, truth, tight_boxes(truth)).mean(axis=-1)


def errors_of(found: list[pifa.Face], truth: Floats) -> Floats:
    return nme(np.array([face.points for face in found]), truth)


def aflw_validation(aligner: pifa.Aligner, data: Path) -> None:
    labels, table = sets.aflw21(data)
    chosen = np.flatnonzero(table["validation"])
    faces = sets.in_memory(labels.take(chosen))
    found = from_boxes(aligner, faces.images, faces.boxes)
    points = FROM_68[21] @ np.array([face.points for face in found])
    errors = np.nanmean(point_errors(points, faces.points, faces.boxes), axis=1)
    print(f"AFLW validation faces, 21 points: {bands(errors, table['yaw'][chosen])}")


def other_boxes(
    aligner: pifa.Aligner, faces: TestFaces, tight_errors: Floats, dlib: Dlib, yunet: YuNet
) -> None:
    """The error from rough boxes, and from those of other detectors."""
    boxes, rng = faces.boxes, np.random.default_rng(0)
    moved = boxes + box_sides(boxes)[:, None] * rng.uniform(-BOX_ERROR, BOX_ERROR, boxes.shape)
    errors = errors_of(from_boxes(aligner, faces.images, moved), faces.truth)
    print(f"NME, each box edge moved by up to {BOX_ERROR:.0%}: {bands(errors, faces.yaws)}")

    for name, detect in {"YuNet": yunet.boxes_of_rgb, "dlib": dlib.boxes}.items():
        pairs = zip(faces.images, boxes, strict=True)
        theirs = np.array([nearest_box(detect(image), box) for image, box in pairs])
        indices = np.flatnonzero(np.isfinite(theirs[:, 0]))
        detected = faces.take(indices)
        errors = errors_of(from_boxes(aligner, detected.images, theirs[indices]), detected.truth)
        print(f"NME from {name}'s boxes of {len(indices)} faces: {bands(errors, detected.yaws)}")
        print(f"  from their tight boxes: {bands(tight_errors[indices], detected.yaws)}")


def hidden_points(found: list[pifa.Face], states: Integers) -> None:
    """Without the jaw, whose states speak of the outline and not of our points."""
    known = states[:, 0] != sets.UNKNOWN
    states = states[known, INNER]
    turned = np.array([face.self_occluded for face in found])[known, INNER]
    hidden = np.array([face.visibility < 0.5 for face in found])[known, INNER]
    is_turned = states == sets.TURNED
    of_covered = f1(hidden[~is_turned], states[~is_turned] == sets.COVERED)
    print(f"F1 of self_occluded {f1(turned, is_turned):.3f}, of covered points {of_covered:.3f}")
    print(f"F1 of all hidden points {f1(hidden, states != sets.SEEN):.3f}")


def manual_points(found: list[pifa.Face], faces: TestFaces, peer: MediaPipe) -> None:
    """MediaPipe's vertices are those that match the labels best, on these very faces."""
    indices = np.flatnonzero(np.abs(faces.yaws) <= FRONTAL_YAW)
    frontal = faces.take(indices)
    labels = np.delete(frontal.points21, AFLW_EARS, axis=1)

    def errors(points: Floats) -> Floats:
        by_point = np.ma.masked_invalid(point_errors(points, labels, frontal.boxes))
        return by_point.mean(axis=1).filled(np.nan)

    vertices = peer.track(frontal.images).points
    ours = errors(np.delete([found[i].mapped(21) for i in indices], AFLW_EARS, axis=1))
    theirs = errors(vertices[:, nearest_vertices(vertices, labels)])
    fair = theirs < PEER_FAILED
    print(f"Manual points of {fair.sum()} faces within {FRONTAL_YAW} degrees:", end=" ")
    print(f"pifa {ours[fair].mean():.2f}, MediaPipe {theirs[fair].mean():.2f}")


def common_300w(aligner: pifa.Aligner, dlib: Dlib, data: Path) -> None:
    """dlib starts from its detector's box where that finds the face, as it was trained to."""
    archive, ours, theirs = zipfile.ZipFile(data / "300w/300w.zip"), [], []
    for name, image in sets.photos(data / "300w/300w.zip", "testset"):
        truth = np.loadtxt(archive.open(name.replace(".webp", ".pts")), skiprows=3, max_rows=68) - 1
        box = tight_boxes(truth)
        ours.append(nme(aligner(image, [box])[0].contour_points, truth))
        their_box = nearest_box(dlib.boxes(image), box)
        theirs.append(nme(dlib.points(image, np.where(np.isnan(their_box), box, their_box)), truth))
    print(f"300-W common set, contour_points: pifa {np.mean(ours):.2f}, dlib {np.mean(theirs):.2f}")


def pointing04(aligner: pifa.Aligner, data: Path) -> None:
    """Photos of people looking at marked spots: a check of the signs that needs no fitted label."""
    yaws, pitches, total = [], [], 0
    for photo in sets.pointing04(data, max_tilt=30):
        total += 1
        for face in aligner(photo.image)[:1]:
            yaws.append((photo.pan, face.pose.yaw))
            pitches.append((-photo.tilt, face.pose.pitch))
    of_yaw, of_pitch = (np.corrcoef(pairs, rowvar=False)[0, 1] for pairs in (yaws, pitches))
    print(
        f"Pointing'04, tilt within 30: {len(yaws)} of {total} found; "
        f"yaw against pan r = {of_yaw:.2f}, pitch against tilt r = {of_pitch:.2f}"
    )


def heights(boxes: Floats) -> Floats:
    _left, top, _right, bottom = boxes.T
    return bottom - top


def matched(boxes: Floats, truth: Floats) -> Flags:
    """Which true boxes are found. Each box takes the nearest free one that holds its centre."""
    is_found = np.zeros(len(truth), bool)
    corners, far_corners = np.hsplit(truth, 2)
    for centre in box_centres(boxes):
        holds = ((corners <= centre) & (centre <= far_corners)).all(axis=1)
        if len(free := np.flatnonzero(holds & ~is_found)):
            distances = np.linalg.norm(box_centres(truth[free]) - centre, axis=1)
            is_found[free[distances.argmin()]] = True
    return is_found


def detection(title: str, detect: Callable[[Pixels], Floats], data: Path) -> None:
    in_houses = [len(detect(image)) for image in sets.house_photos(data)]
    labels = json.loads(zipfile.ZipFile(data / "scenes/wider_test.zip").read("boxes.json"))
    hits, false = [], 0
    for name, image in sets.photos(data / "scenes/wider_test.zip"):
        boxes, truth = detect(image), np.reshape(labels[name], (-1, 4))
        is_found = matched(boxes, truth)
        false += len(boxes) - is_found.sum()
        hits += is_found[heights(truth) >= SMALLEST_COUNTED].tolist()
    print(
        f"{title}: {sum(in_houses)} false faces on {len(in_houses)} house photos; WIDER FACE "
        f"from {SMALLEST_COUNTED} px, {sum(hits)} of {len(hits)} found, {false} false faces"
    )


def larger(boxes: Floats) -> Floats:
    return boxes[heights(boxes) >= SMALLEST_PEER_BOX]


def main() -> None:
    arguments = parser(__doc__).parse_args()
    data, aligner = arguments.data, pifa.Aligner(arguments.model)
    dlib, yunet = Dlib(arguments.dlib), YuNet(data)
    labels, faces = sets.aflw2000(data)
    print(pifa.evaluate(aligner, labels).rounded())
    found = from_boxes(aligner, faces.images, faces.boxes)
    theirs = [dlib.points(image, box) for image, box in zip(faces.images, faces.boxes, strict=True)]
    print(f"NME of dlib: {bands(nme(np.array(theirs), faces.truth), faces.yaws)}")
    other_boxes(aligner, faces, errors_of(found, faces.truth), dlib, yunet)
    hidden_points(found, faces.states)
    if arguments.mediapipe:
        manual_points(found, faces, MediaPipe(arguments.mediapipe))
    aflw_validation(aligner, data)
    common_300w(aligner, dlib, data)
    pointing04(aligner, data)
    detection("pifa", lambda rgb: np.reshape([face.box for face in aligner(rgb)], (-1, 4)), data)
    detection("YuNet", yunet.boxes_of_rgb, data)
    detection("YuNet's larger boxes", lambda rgb: larger(yunet.boxes_of_rgb(rgb)), data)
    detection("YuNet at half size", lambda rgb: yunet.boxes_at_half_size(rgb[..., ::-1]), data)


if __name__ == "__main__":
    main()
