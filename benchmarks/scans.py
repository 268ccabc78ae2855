"""Measure the landmarks of scans, and what a scan costs. It prints the scans' table of errors."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import trimesh
from heads import artists_heads, facekit_heads
from peers import Dlib, parser
from scipy.spatial.transform import Rotation
from sets import INNER, JAW
from tables import table
from timing import MEGABYTES_PER_KIB

import pifa
from pifa.arrays import Floats
from pifa.readers.meshes import read_mesh
from pifa.scans.landmarks import find_points, landmarks_of
from pifa.scans.orienting import find_head
from pifa.scans.views import render_views, transformed

SPOILED_SHARE, SPOILED_BY = 0.3, (5, 40)  # pixels, which are about millimetres


def spoiled(found: Floats, rng: np.random.Generator) -> Floats:
    """The (V,N,2) points, with some moved far in any direction."""
    shape = found.shape[:2]
    steps = rng.uniform(*SPOILED_BY, shape) * np.exp(2j * np.pi * rng.random(shape))
    steps *= rng.random(shape) < SPOILED_SHARE
    return found + np.dstack([steps.real, steps.imag])


def export_anyhow(
    mesh: trimesh.Trimesh, path: Path, rng: np.random.Generator
) -> tuple[Floats, float]:
    """In a random orientation, place and unit. Returns that (4,4) transform, and its scale."""
    placing, scale = np.eye(4), 10 ** rng.uniform(-3, 1)
    placing[:3] = scale * np.c_[Rotation.random(rng=rng).as_matrix(), rng.normal(0, 500, 3)]
    mesh.apply_transform(placing).export(path)
    return placing, scale


def accuracy(
    heads: Iterable[tuple[trimesh.Trimesh, Floats]],
    models: list[str],
    folder: Path,
    rng: np.random.Generator,
) -> None:
    """Save the heads as scans in the folder, and compare their landmarks with the true ones."""
    aligners, finder = {name: pifa.Aligner(name) for name in models}, pifa.Aligner("open")
    clean, after_spoiling = defaultdict(list), defaultdict(list)
    for i, (mesh, landmarks) in enumerate(heads):
        placing, scale = export_anyhow(mesh, path := folder / f"{i}.glb", rng)
        scan, truth = read_mesh(path), transformed(landmarks, placing)
        for name, aligner in aligners.items():
            # As in the command, a network finds the face itself.
            head = find_head(scan, aligner if aligner.model.method == "network" else finder)
            renders = render_views(scan, head)
            found = find_points(renders, aligner)
            for errors, points in (clean, found), (after_spoiling, spoiled(found, rng)):
                estimate = landmarks_of(renders, points, head, aligner).points
                errors[name].append(np.linalg.norm(estimate - truth, axis=1) / scale)

    rows = {}
    for name in models:
        before, after = np.array(clean[name]), np.array(after_spoiling[name])
        inner, inner_after = np.nanmean(before[:, INNER]), np.nanmean(after[:, INNER])
        jaw, lost = np.nanmean(before[:, JAW]), np.isnan([before, after]).sum()
        rows[f"`{name}`"] = [inner, inner_after, inner_after / inner, jaw, lost]
    table("Model", ["Inner 51, mm", "Spoiled", "Ratio", "Jaw", "Points lost"], rows)


def run_command(folder: Path, model: str) -> None:
    """Print what the command says of a folder of scans, and its time and memory."""
    command = ["/usr/bin/time", "--format=%e %M", sys.executable, "-m", "pifa", "shape-model"]
    outputs = ["-o", folder.with_suffix(".pifa"), "--landmarks", f"{folder}-marks", "--overwrite"]
    done = subprocess.run(
        [*command, folder, *outputs, "--model", model], capture_output=True, text=True
    )
    *messages, cost = done.stderr.splitlines()
    (seconds, kibibytes), count = map(float, cost.split()), len(list(folder.iterdir()))
    megabytes = kibibytes * MEGABYTES_PER_KIB
    print(f"{count} scans, {model}: {seconds / count:.2f} s each, {megabytes:.0f} MB")
    print(*messages, sep="\n", flush=True)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--scans", type=int, default=30)
    options.add_argument("--many", type=int, default=500, help="for time and memory")
    options.add_argument("--models", nargs="+", default=["open", "default", "linear", "asm"])
    arguments, rng = options.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary:
        few, many, artists = (Path(temporary, name) for name in ("few", "many", "artists"))
        for folder in few, many, artists:
            folder.mkdir()
        heads = facekit_heads(arguments.data, Dlib(arguments.dlib), arguments.scans)
        accuracy(heads, arguments.models, few, rng)

        for name, mesh in artists_heads(arguments.data):
            export_anyhow(mesh, artists / f"{name}.glb", rng)
        run_command(artists, "open")
        run_command(few, "asm")
        run_command(few, "open")
        for i in range(arguments.many):
            (many / f"{i}.glb").symlink_to(few / f"{i % arguments.scans}.glb")
        if arguments.many:
            run_command(many, "open")


if __name__ == "__main__":
    main()
