"""A model's error on AFLW2000-3D, to compare between CPUs. Run it natively, and then emulated."""

import argparse
from pathlib import Path

import numpy as np
from llvmlite.binding import get_host_cpu_features
from sets import yaws_of

import pifa
from pifa.evaluation.metrics import by_yaw_band, point_errors
from pifa.geometry.windows import tight_boxes

INSTRUCTION_SETS = "avx2", "avx512f", "avx512vnni", "avxvnni"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("points", type=Path, help="an .npy that the first run writes for the rest")
    arguments = parser.parse_args()

    labels, aligner = pifa.read_labels(arguments.data / "aflw2000/AFLW2000.zip"), pifa.Aligner()
    boxes = tight_boxes(labels.points)
    points = np.array([aligner(image, boxes[faces])[0].points for image, faces in labels.photos()])
    if not arguments.points.exists():
        np.save(arguments.points, points)
    bands = by_yaw_band(point_errors(points, labels.points, boxes).mean(axis=1), yaws_of(labels))
    moves = np.linalg.norm(points - np.load(arguments.points), axis=2)
    print({name: get_host_cpu_features()[name] for name in INSTRUCTION_SETS})
    print(f"NME {np.mean(list(bands.values())):.4f}")
    print(f"The points moved by {moves.mean():.2g} px, and by {moves.max():.2g} at most")


if __name__ == "__main__":
    main()
