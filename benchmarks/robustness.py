"""What a mean hides: expressions, poor photos, covered points, the score, and who is found."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
import sets
from accuracy import FRONTAL_YAW, errors_of, from_boxes
from heads import artists_heads
from peers import MediaPipe, parser
from sets import INNER, TestFaces
from tables import table

import pifa
from pifa.arrays import Flags, Floats, Pixels
from pifa.evaluation.metrics import aligned, by_yaw_band, point_errors
from pifa.evaluation.report import FOUND_BELOW
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import built_in_indices
from pifa.geometry.windows import box_centres, box_sides, square_boxes, tight_boxes
from pifa.readers.meshes import read_mesh
from pifa.scans.render import render

Change = Callable[[Pixels, Floats], tuple[Pixels, Floats]]
"""Takes a photo and its true points to those of a poorer photo."""


class Opening(NamedTuple):
    """Each outline lists a corner, the upper edge, the other corner, and the lower edge back."""

    outlines: list[list[int]]
    mediapipe_outlines: list[list[int]]
    extreme: str
    is_extreme: Callable[[Floats], Flags]


OPENINGS = {
    "Eyes": Opening(
        outlines=[[36, 37, 38, 39, 40, 41], [42, 43, 44, 45, 46, 47]],
        mediapipe_outlines=[[33, 160, 158, 133, 153, 144], [362, 385, 387, 263, 373, 380]],
        extreme="closed",
        is_extreme=lambda opening: opening < 0.12,
    ),
    "Mouths": Opening(
        outlines=[[48, 61, 62, 63, 54, 65, 66, 67]],
        mediapipe_outlines=[[61, 82, 13, 312, 291, 317, 14, 87]],
        extreme="wide open",
        is_extreme=lambda opening: opening > 0.5,
    ),
}
EYES_AND_MOUTH = slice(36, None)
TOP_OF_NOSE, NOSE_TIP, CHIN = built_in_indices("nose_bridge_1 nose_tip chin")
MEDIAPIPE_NOSE_TIP = 1
SAME_FACE_WITHIN = 0.15  # of the face's side, between its nose and the one that MediaPipe found
LANDMARKS_PER_FACE = 0.8  # the landmarks' height over the face's, as they start at the brows
FAILED = 8  # NME
VISIBILITY_EDGES = 0.1, 0.3, 0.5, 0.7, 0.9
DISC_RADIUS, CLEAR_OF_DISC = 0.2, 1.25  # in sides of the face, and in radii
FAIRFACE_MIDDLE, FAIRFACE_REACH = 112, 70  # pixels


def opening_of(points: Floats, outlines: list[list[int]]) -> Floats:
    """(n,): the mean gap between the upper and the lower edge, over the width between corners."""
    outline, other_corner = points[:, np.array(outlines)] @ (1, 1j), len(outlines[0]) // 2
    upper, lower = outline[..., 1:other_corner], outline[..., :other_corner:-1]
    widths = outline[..., other_corner] - outline[..., 0]
    return ((lower - upper).mean(axis=2) / widths).imag.mean(axis=1)


def expressions(found: list[pifa.Face], faces: TestFaces, peer: MediaPipe) -> None:
    all_seen = (faces.states[:, EYES_AND_MOUTH] == sets.SEEN).all(axis=1)
    indices = np.flatnonzero((np.abs(faces.yaws) <= FRONTAL_YAW) & all_seen)
    faces, points = faces.take(indices), np.array([found[i].contour_points for i in indices])
    vertices = peer.track(faces.images).points
    apart = np.linalg.norm(vertices[:, MEDIAPIPE_NOSE_TIP] - faces.truth[:, NOSE_TIP], axis=1)
    same_face = apart < SAME_FACE_WITHIN * box_sides(faces.boxes)

    rows = {}
    for name, opening in OPENINGS.items():
        truth, ours = (opening_of(each, opening.outlines) for each in (faces.points68, points))
        theirs = opening_of(vertices, opening.mediapipe_outlines)
        groups = {"all": same_face, opening.extreme: same_face & opening.is_extreme(truth)}
        for title, group in groups.items():
            columns = truth, ours, theirs, np.abs(ours - truth), np.abs(theirs - truth)
            means = [f"{column[group].mean():.3f}" for column in columns]
            rows[f"{name}, {title}"] = [group.sum(), *means]
    table("Opening", ["Faces", "Labels", "pifa", "MediaPipe", "pifa's error", "MediaPipe's"], rows)


def resized(height: float) -> Change:
    def change(image: Pixels, truth: Floats) -> tuple[Pixels, Floats]:
        factor = LANDMARKS_PER_FACE * height / box_sides(tight_boxes(truth))
        how = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=how)
        return image, (truth + 0.5) * factor - 0.5

    return change


def rolled(degrees: float) -> Change:
    """To this roll, on the side that the face already leans to."""

    def change(image: Pixels, truth: Floats) -> tuple[Pixels, Floats]:
        roll = np.degrees(np.angle((truth[CHIN] - truth[TOP_OF_NOSE]) @ (-1j, 1)))
        centre, (height, width) = truth.mean(axis=0).tolist(), image.shape[:2]
        warp = cv2.getRotationMatrix2D(centre, roll - np.copysign(degrees, roll), 1)
        return cv2.warpAffine(image, warp, (width, height)), truth @ warp[:, :2].T + warp[:, 2]

    return change


def changes(rng: np.random.Generator) -> dict[str, Change]:
    def blurred(image: Pixels, truth: Floats) -> tuple[Pixels, Floats]:
        return cv2.GaussianBlur(image, None, 0.02 * box_sides(tight_boxes(truth))), truth

    def darkened(image: Pixels, truth: Floats) -> tuple[Pixels, Floats]:
        dark = image / 8 + rng.normal(0, 2, image.shape)
        return dark.round().clip(0, 255).astype(np.uint8), truth

    def cut(image: Pixels, truth: Floats) -> tuple[Pixels, Floats]:
        axis = rng.integers(2)
        edge = max(round(truth[:, axis].max() - 0.2 * np.ptp(truth[:, axis])), 1)
        return (image[:edge] if axis else image[:, :edge]), truth

    return {
        "Unchanged": lambda image, truth: (image, truth),
        **{f"Tilted to ±{degrees}°": rolled(degrees) for degrees in (30, 45, 60)},
        "40 px high": resized(40),
        "1,000 px high": resized(1000),
        "Blurred by 2% of the face": blurred,
        "An eighth as bright, with noise": darkened,
        "Grey": lambda image, truth: (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), truth),
        "A fifth cut off by the frame": cut,
    }


def poor_photos(aligner: pifa.Aligner, faces: TestFaces) -> None:
    rows = {}
    for name, change in changes(np.random.default_rng(0)).items():
        errors, found = [], []
        for photo, before in zip(faces.images, faces.truth, strict=True):
            image, truth = change(photo, before)
            # A tilt widens a tight box, so errors are over the unchanged box, scaled like the face.
            box = tight_boxes(before) * np.sqrt(truth.var(axis=0).sum() / before.var(axis=0).sum())
            (face,) = aligner(image, [tight_boxes(truth)])
            errors.append(point_errors(face.points, truth, box).mean())
            searched = [point_errors(face.points, truth, box).mean() for face in aligner(image)]
            found.append(100 * any(error < FOUND_BELOW for error in searched))
        rows[name] = [mean_of_bands(errors, faces.yaws), mean_of_bands(found, faces.yaws)]
    table("Photo", ["NME", "% found with no box"], rows)


def mean_of_bands(values: list[float], yaws: Floats) -> float:
    return np.mean(list(by_yaw_band(np.array(values), yaws).values()))


def visibility_calibration(found: list[pifa.Face], faces: TestFaces) -> None:
    known = faces.states[:, 0] != sets.UNKNOWN
    visibility = np.array([face.visibility for face in found])[known, INNER]
    is_seen = faces.states[known, INNER] == sets.SEEN
    bins, ends = np.digitize(visibility, VISIBILITY_EDGES), [*VISIBILITY_EDGES, 1]
    rows = {
        name: [values[bins == i].mean() for i in range(len(ends))]
        for name, values in {
            "Mean visibility": visibility,
            "Share labelled as seen": is_seen,
        }.items()
    }
    table("Visibility", [f"to {end}" for end in ends], rows)


def pasted_discs(
    aligner: pifa.Aligner, found: list[pifa.Face], faces: TestFaces, clutter: list[Pixels]
) -> None:
    """Which of the points that were clearly visible a disc of another photo hides."""
    rng, distances, hidden = np.random.default_rng(0), [], []
    for photo, face in zip(faces.images, found, strict=True):
        centre = face.points[rng.integers(INNER.start, len(face.points))]
        radius, (height, width) = DISC_RADIUS * box_sides(face.box), photo.shape[:2]
        rows, columns = np.indices((height, width))
        in_disc = np.hypot(columns - centre[0], rows - centre[1]) < radius
        other = cv2.resize(clutter[rng.integers(len(clutter))], (width, height))
        (covered,) = aligner(np.where(in_disc[..., None], other, photo), [face.box])
        was_visible = face.visibility[INNER] > 0.8
        distances.extend(np.linalg.norm(face.points[INNER][was_visible] - centre, axis=1) / radius)
        hidden.extend(covered.visibility[INNER][was_visible] < 0.5)
    distances, hidden = np.array(distances), np.array(hidden)
    under, clear = hidden[distances < 1].mean(), hidden[distances > CLEAR_OF_DISC].mean()
    print(f"\nA pasted disc hides {under:.1%} of the points under it, ", end="")
    print(f"and {clear:.1%} of those clear of it")


def scores_of_failures(found: list[pifa.Face], faces: TestFaces) -> None:
    errors, scores = errors_of(found, faces.truth), np.array([face.score for face in found])
    for limit in FAILED, FOUND_BELOW:
        is_low = (scores <= np.quantile(scores, 0.05))[errors > limit]
        print(f"NME over {limit:g}: {len(is_low)} faces, {is_low.sum()} in the lowest 5% of scores")


def scores_of_non_faces(aligner: pifa.Aligner, houses: list[Pixels], data: Path) -> None:
    rng, on_houses, on_backs = np.random.default_rng(0), [], []
    for image in houses:
        height, width = image.shape[:2]
        centres, sides = rng.uniform(0.2, 0.8, (10, 2)) * (width, height), rng.uniform(30, 200, 10)
        on_houses += [face.score for face in aligner(image, square_boxes(centres, sides))]
    for image in backs_of_heads(data):
        boxes = square_boxes(np.full((2, 2), len(image) // 2), sides=np.array([100, 140]))
        on_backs += [face.score for face in aligner(image, boxes)]
    for place, scores in {
        "in house photos": on_houses,
        "on rendered backs of heads": on_backs,
    }.items():
        print(f"{np.less(scores, 0.5).mean():.1%} of {len(scores)} boxes {place} score below 0.5")


def backs_of_heads(data: Path, size: int = 256, head_height: int = 200) -> Iterator[Pixels]:
    with TemporaryDirectory() as folder:
        for _, head in artists_heads(data):
            head.export(path := Path(folder, "head.glb"))
            mesh = read_mesh(path)
            scale = head_height / np.ptp(mesh.vertices[:, 1])
            for yaw in range(140, 221, 20):
                # These meshes have y up, and z out of the face.
                turn = scale * rotation_from_angles(float(yaw), 0.0, 0.0) * (1, -1, -1)
                camera = np.column_stack([turn, size // 2 - turn @ mesh.vertices.mean(axis=0)])
                image, _ = render(mesh, camera, size)
                yield image


def groups(aligner: pifa.Aligner, fairface: Path) -> None:
    """On FairFace's validation photos, each of which has a face in its middle."""
    found = defaultdict(list)
    ages = {"03-Sep": "3-9", "Oct-19": "10-19"}  # A spreadsheet has taken these for dates.
    with (fairface / "fairface_label_val.csv").open() as file:
        for row in csv.DictReader(file):
            if (path := fairface / "fair_face" / row["file"]).exists():
                offsets = [box_centres(face.box) - FAIRFACE_MIDDLE for face in aligner(path)]
                is_found = any(np.abs(offset).max() < FAIRFACE_REACH for offset in offsets)
                for kind in "race", "gender", "age":
                    found[kind, ages.get(row[kind], row[kind])].append(100 * is_found)
    rows = {group: [len(hits), np.mean(hits)] for (_, group), hits in sorted(found.items())}
    table("FairFace", ["Faces", "% found"], rows)


def shapes(aligner: pifa.Aligner, data: Path) -> None:
    """Whether a person's shape from the side is nearer to theirs from the front than to others'."""
    people, views = defaultdict(dict), set()
    for name, image in sets.photos(data / "london/images.zip", "neutral"):
        view, person = re.match(r"([^/]+)/(\d+)", name).groups()
        views.add(view)
        for face in aligner(image)[:1]:
            people[person][view] = face.shape
    views = sorted(views)
    complete = [by_view for by_view in people.values() if len(by_view) == len(views)]
    found = np.array([[by_view[view] for view in views] for by_view in complete])
    flat = np.concatenate(found)
    found = aligned(flat, np.broadcast_to(flat.mean(axis=0), flat.shape)).reshape(found.shape)

    front, rows = found[:, views.index("neutral_front")], {}
    for i, view in enumerate(views):
        apart = np.linalg.norm(found[:, i, None] - front, axis=3).mean(axis=2)
        rows[view] = [apart.diagonal().mean(), apart[~np.eye(len(apart), dtype=bool)].mean()]
    table(f"{len(found)} people's shape, mm", ["From their own front", "From others'"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--fairface", type=Path, help="a checkout: see docs/recipes.md")
    arguments = options.parse_args()
    aligner, data = pifa.Aligner(arguments.model), arguments.data
    (_, faces), houses = sets.aflw2000(data), sets.house_photos(data)
    found = from_boxes(aligner, faces.images, faces.boxes)
    if arguments.mediapipe:
        expressions(found, faces, MediaPipe(arguments.mediapipe))
    poor_photos(aligner, faces.take(np.arange(0, len(found), 2)))
    visibility_calibration(found, faces)
    pasted_discs(aligner, found, faces, houses)
    scores_of_failures(found, faces)
    scores_of_non_faces(aligner, houses, data)
    shapes(aligner, data)
    if arguments.fairface:
        groups(aligner, arguments.fairface)


if __name__ == "__main__":
    main()
