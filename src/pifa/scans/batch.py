"""Landmarks, and a picture to check them by, for each of many scans."""

import gc
import os
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pifa.aligner import Aligner
from pifa.errors import DataError
from pifa.readers.meshes import read_mesh
from pifa.scans.landmarks import VIEWS, Landmarks, Renders, find_points, landmarks_of, render_views
from pifa.scans.orienting import PIXELS_PER_MM, SIZE, find_head
from pifa.storage.files import make_folder, replacing
from pifa.writers.drawing import VISIBLE

_SHOWN, _ENLARGED = ((45, 0), (0, 0), (-45, 0)), 2


def output_files(scans: list[Path], folder: Path) -> list[tuple[Path, Path]]:
    """Each scan's table and picture, under the subfolders that tell the scans apart."""
    paths = [Path(os.path.abspath(scan)) for scan in scans]  # noqa: PTH100 (links keep their names)
    root = os.path.commonpath([path.parent for path in paths])
    names = [path.relative_to(root) for path in paths]
    stems = Counter(str(name.with_suffix("")).lower() for name in names)
    names = [
        name if stems[str(name.with_suffix("")).lower()] > 1 else name.with_suffix("")
        for name in names
    ]
    return [(folder / f"{name}.landmarks.csv", folder / f"{name}.landmarks.jpg") for name in names]


def mark_scan(
    path: Path, table: Path, picture: Path, aligner: Aligner, finder: Aligner
) -> Landmarks:
    """`finder` finds the face, and `aligner` its points. A fault of the scan is a `DataError`."""
    gc.collect(1)  # trimesh's objects hold each other, and with them the whole of the last file
    mesh = read_mesh(path)
    if (head := find_head(mesh, finder)) is None:
        raise DataError(f"{path}: no face was found on the mesh")
    renders = render_views(mesh, head)
    landmarks = landmarks_of(renders, find_points(renders, aligner), head, aligner)
    rows = (",".join("" if np.isnan(x) else f"{x:.9g}" for x in row) for row in landmarks.points)
    make_folder(table.parent)
    with replacing(table) as partial:
        partial.write_text("\n".join(["x,y,z", *rows, ""]), encoding="utf-8")
    with replacing(picture) as partial:
        _picture(renders, landmarks).save(partial, "JPEG", quality=92, subsampling=0)
    return landmarks


def _picture(renders: Renders, landmarks: Landmarks) -> Image.Image:
    """Three views, each with the points that are not far behind its surface."""
    views = [VIEWS.index(view) for view in _SHOWN]
    image = Image.fromarray(np.hstack([renders.images[view] for view in views]))
    image = image.resize((_ENLARGED * image.width, _ENLARGED * SIZE), Image.Resampling.BICUBIC)
    pen, points = ImageDraw.Draw(image), landmarks.upright[np.isfinite(landmarks.upright[:, 0])]
    for panel, view in enumerate(views):
        camera = renders.cameras[view]
        for x, y, z in (points @ camera[:, :3].T + camera[:, 3]).tolist():
            if (
                0 <= min(x, y) <= max(x, y) < SIZE - 1
                and z < renders.depths[view, round(y), round(x)] + 20 * PIXELS_PER_MM
            ):
                pen.circle((_ENLARGED * (x + SIZE * panel) + 0.5, _ENLARGED * y + 0.5), 2, VISIBLE)
    return image
