"""The error on lids and lips, and the error by skin tone. Nothing here may tune a model."""

import argparse
import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))
import pifa
from pifa.arrays import Floats, Pixels
from pifa.evaluation.metrics import point_errors
from pifa.geometry.windows import tight_boxes
from pifa.readers.images import read_image
from recipes.data.datasets import FAIRFACE_BOX
from recipes.labels.landmarker import Landmarker
from recipes.labels.london_edges import ON_EDGES, Portrait, portraits
from recipes.models.open_track import OpenTrack
from recipes.models.research_track import ResearchTrack
from recipes.models.track import Track

TONES = "darkest", "middle", "lightest"  # thirds of the people, by their cheeks' brightness


def edge_errors(photos: list[Portrait], points: list[Floats]) -> Floats:
    """(n,) mean millimetres from the points of lids and lips to their true edges."""
    return np.array(
        [
            np.linalg.norm(photo.snapped(own) - own, axis=1)[ON_EDGES].mean() / photo.pixels_per_mm
            for photo, own in zip(photos, points, strict=True)
        ]
    )


def cheek_brightness(photo: Portrait, image: Pixels) -> float:
    corner, far_corner = photo.box.reshape(2, 2)
    cheeks = corner + (far_corner - corner) * np.array([(0.15, 0.38), (0.85, 0.5)])
    return float(np.median(Image.fromarray(image).crop(cheeks.ravel().tolist()).convert("L")))


def by_group(errors: Floats, groups: list[str]) -> str:
    """Each group's error, as a multiple of everyone's."""
    of_group = defaultdict(list)
    for group, error in zip(groups, errors, strict=True):
        of_group[group].append(error / errors.mean())
    return ", ".join(f"{g} {np.mean(own):.2f} ({len(own)})" for g, own in sorted(of_group.items()))


def london(track: OpenTrack, aligners: dict[str, pifa.Aligner]) -> None:
    """Its people with an odd number, at full size."""
    photos = portraits(track.source("edges"), parity=1)
    images = [read_image(photo.path).rgb for photo in photos]
    ranks = np.argsort(np.argsort([*map(cheek_brightness, photos, images)]))
    tones = [TONES[rank * len(TONES) // len(ranks)] for rank in ranks]
    found = {
        name: [aligner(image)[0].contour_points for image in images]
        for name, aligner in aligners.items()
    }
    if track.mediapipe:
        meshes = Landmarker(track.mediapipe, track.photos)(images).meshes
        to_68 = np.load(track.source("to_68"))
        found["FaceLandmarker"] = [*to_68 @ meshes[:, : to_68.shape[1], :2]]
    for name, points in found.items():
        errors = edge_errors(photos, points)
        print(f"{name}: lids and lips {errors.mean():.2f} mm; {by_group(errors, tones)}")


def fairface(track: Track, name: str, aligner: pifa.Aligner) -> None:
    """Held-out photos, against the track's teacher."""
    with (track.source("fairface").parent / "fairface_label_val.csv").open() as file:
        origins = {int(Path(row["file"]).stem): row["race"] for row in csv.DictReader(file)}
    faces = track.held_out
    found = np.array([aligner(image, [FAIRFACE_BOX])[0].contour_points for image in faces.images])
    errors = point_errors(found, faces.contour_points, tight_boxes(faces.points)).mean(axis=1)
    groups = [origins[photo] for photo in faces.photos]
    print(f"{name}: NME from the teacher {errors.mean():.2f}; {by_group(errors, groups)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs=3, type=Path, help="the recipes' DATA, PHOTOS and WORK")
    parser.add_argument("--mediapipe", metavar="PYTHON", help="a Python that has MediaPipe")
    arguments = parser.parse_args()
    research, free = (
        t(*arguments.folders, arguments.mediapipe) for t in (ResearchTrack, OpenTrack)
    )
    tracks = {name: t for t in (research, free) for name in (t.name, t.accurate_name)}
    aligners = {name: pifa.Aligner(name) for name in tracks}
    london(free, aligners)
    for name, aligner in aligners.items():
        fairface(tracks[name], name, aligner)


if __name__ == "__main__":
    main()
