"""Measure the landmarks of scans, and what a scan costs. It prints the tables of docs/scans.md."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from heads import artists_heads, facekit_heads
from peers import Dlib, parser
from scipy.spatial.transform import Rotation
from tables import table

import pifa
from pifa.readers.meshes import read_mesh
from pifa.scans.landmarks import find_points, landmarks_of
from pifa.scans.orienting import find_head
from pifa.scans.views import render_views

SPOILED_SHARE, SPOILED_BY = 0.3, (5, 40)  # pixels, which are about millimetres


def spoiled(found: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shape = found.shape[:2]
    steps = rng.uniform(*SPOILED_BY, shape) * np.exp(2j * np.pi * rng.random(shape))
    steps *= rng.random(shape) < SPOILED_SHARE
    return found + np.dstack([steps.real, steps.imag])


def export_anyhow(mesh, path: Path, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """In a random orientation, place and unit. Returns that (4,4) transform, and its scale."""
    placing, scale = np.eye(4), 10 ** rng.uniform(-3, 1)
    placing[:3] = scale * np.c_[Rotation.random(rng=rng).as_matrix(), rng.normal(0, 500, 3)]
    mesh.apply_transform(placing).export(path)
    return placing, scale


def cost(folder: Path, *options: str) -> tuple[float, float, str]:
    command = ["/usr/bin/time", "--format=%e %M", sys.executable, "-m", "pifa", "shape-model"]
    outputs = ["-o", folder.with_suffix(".pifa"), "--landmarks", f"{folder}-marks", "--overwrite"]
    said = subprocess.run(
        [*command, folder, *outputs, *options], capture_output=True, text=True
    ).stderr
    *lines, last = said.splitlines()
    return float(last.split()[0]), float(last.split()[1]) * 1024 / 1e6, "\n".join(lines)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--scans", type=int, default=30)
    options.add_argument("--many", type=int, default=500, help="for time and memory")
    options.add_argument("--models", nargs="+", default=["open", "default", "linear", "asm"])
    arguments, rng = options.parse_args(), np.random.default_rng(0)
    aligners = {name: pifa.Aligner(name) for name in arguments.models}
    finder = pifa.Aligner("open")
    errors = {name: [] for name in aligners}
    with tempfile.TemporaryDirectory() as temporary:
        few, many, artists = (Path(temporary, name) for name in ("few", "many", "artists"))
        for folder in few, many, artists:
            folder.mkdir()
        for i, (mesh, truth) in enumerate(
            facekit_heads(arguments.data, Dlib(arguments.dlib), arguments.scans)
        ):
            placing, scale = export_anyhow(mesh, path := few / f"{i}.glb", rng)
            scan, truth = read_mesh(path), truth @ placing[:3, :3].T + placing[:3, 3]
            for name, aligner in aligners.items():
                # As in the command, a network finds the face itself.
                head = find_head(scan, aligner if aligner.model.method == "network" else finder)
                renders = render_views(scan, head)
                found = find_points(renders, aligner)
                both = (
                    landmarks_of(renders, own, head, aligner).points
                    for own in (found, spoiled(found, rng))
                )
                errors[name].append(
                    [np.linalg.norm(points - truth, axis=1) / scale for points in both]
                )
        rows = {}
        for name, own in errors.items():
            own = np.array(own)
            (clean, bad), jaw = np.nanmean(own[..., 17:], axis=(0, 2)), np.nanmean(own[:, 0, :17])
            rows[f"`{name}`"] = [clean, bad, bad / clean, jaw, np.isnan(own).sum()]
        table("Model", ["Inner 51, mm", "Spoiled", "Ratio", "Jaw", "Points lost"], rows)

        for name, mesh in artists_heads(arguments.data):
            export_anyhow(mesh, artists / f"{name}.glb", rng)
        print(cost(artists)[2])
        for i in range(arguments.many):
            (many / f"{i}.glb").symlink_to(few / f"{i % arguments.scans}.glb")
        for folder, count, model in (
            (few, arguments.scans, "asm"),
            (few, arguments.scans, "open"),
            (many, arguments.many, "open"),
        ):
            if not count:
                continue
            seconds, megabytes, said = cost(folder, "--model", model)
            print(f"{count} scans, {model}: {seconds / count:.2f} s each, {megabytes:.0f} MB")
            print(said, flush=True)


if __name__ == "__main__":
    main()
