"""A model's error on AFLW2000-3D, to compare between CPUs. Run it natively, and then emulated."""

import argparse
from pathlib import Path

import numpy as np
from llvmlite.binding import get_host_cpu_features

import pifa
from pifa.evaluation.metrics import by_yaw_band, point_errors
from pifa.geometry.windows import tight_boxes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("points", type=Path, help="an .npy that the first run writes, and others read")
data, saved = vars(parser.parse_args()).values()

labels, aligner = pifa.read_labels(data / "aflw2000/AFLW2000.zip"), pifa.Aligner()
boxes = tight_boxes(labels.points)
points = np.array([aligner(pixels, boxes[own])[0].points for pixels, own in labels.photos()])
if not saved.exists():
    np.save(saved, points)
bands = by_yaw_band(point_errors(points, labels.points, boxes).mean(axis=1), labels.angles[:, 1])
features, moves = get_host_cpu_features(), np.linalg.norm(points - np.load(saved), axis=2)
print({name: features[name] for name in ("avx2", "avx512f", "avx512vnni", "avxvnni")})
print(f"NME {np.mean([*bands.values()]):.4f}")
print(f"The points moved by {moves.mean():.2g} px, and by {moves.max():.2g} at most")
