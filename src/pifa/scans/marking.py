"""Mark a scan's file: a table of its landmarks, and a picture to check them by."""

import gc
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from pifa.aligner import Aligner
from pifa.arrays import Floats
from pifa.errors import DataError
from pifa.readers.meshes import read_mesh
from pifa.scans.landmarks import Landmarks, find_points, landmarks_of
from pifa.scans.orienting import find_head
from pifa.scans.views import PIXELS_PER_MM, SIZE, VIEWS, Renders, View, render_views, transformed
from pifa.storage.files import make_folder, replacing
from pifa.writers.drawing import VISIBLE

_SHOWN_VIEWS = View(yaw=45, pitch=0), View(yaw=0, pitch=0), View(yaw=-45, pitch=0)
_ENLARGEMENT, _DOT_RADIUS = 2, 2
_SHOWN_BEHIND = 20  # mm: a point that is further behind the surface is on the head's far side


class ScanFiles(NamedTuple):
    """What is written for one scan."""

    table: Path
    picture: Path


def output_files(scans: list[Path], folder: Path) -> list[ScanFiles]:
    """Each scan's files, under the subfolders that tell the scans apart."""
    paths = [Path(os.path.abspath(scan)) for scan in scans]  # noqa: PTH100 (links keep their names)
    root = os.path.commonpath([path.parent for path in paths])
    names = [path.relative_to(root) for path in paths]
    stems = Counter(str(name.with_suffix("")).lower() for name in names)
    files = []
    for name in names:
        # Scans that differ only in their extension keep it.
        stem = name if stems[str(name.with_suffix("")).lower()] > 1 else name.with_suffix("")
        files.append(ScanFiles(folder / f"{stem}.landmarks.csv", folder / f"{stem}.landmarks.jpg"))
    return files


def mark_scan(path: Path, files: ScanFiles, aligner: Aligner, finder: Aligner) -> Landmarks:
    """`finder` finds the face, and `aligner` its points. A fault of the scan is a `DataError`."""
    gc.collect(1)  # trimesh's objects refer to each other, and so would keep the last scan alive.
    mesh = read_mesh(path)
    if (head := find_head(mesh, finder)) is None:
        raise DataError(f"{path}: no face was found on the mesh")
    renders = render_views(mesh, head)
    landmarks = landmarks_of(renders, find_points(renders, aligner), head, aligner)
    make_folder(files.table.parent)
    with replacing(files.table) as partial:
        partial.write_text(_table(landmarks.points), encoding="utf-8")
    with replacing(files.picture) as partial:
        _picture(renders, landmarks).save(partial, "JPEG", quality=92, subsampling=0)
    return landmarks


def _table(points: Floats) -> str:
    """CSV, with empty cells for a point that is not known."""
    rows = (",".join("" if np.isnan(x) else f"{x:.9g}" for x in point) for point in points)
    return "\n".join(["x,y,z", *rows, ""])


def _picture(renders: Renders, landmarks: Landmarks) -> Image.Image:
    """Three views side by side, each with the points that are on its side of the head."""
    views = [VIEWS.index(view) for view in _SHOWN_VIEWS]
    image = Image.fromarray(np.hstack([renders.images[view] for view in views]))
    size = _ENLARGEMENT * image.width, _ENLARGEMENT * image.height
    image = image.resize(size, Image.Resampling.BICUBIC)
    pen, points = ImageDraw.Draw(image), landmarks.upright[np.isfinite(landmarks.upright[:, 0])]
    for panel, view in enumerate(views):
        for x, y, depth in transformed(points, renders.cameras[view]).tolist():
            if not (0 <= x < SIZE - 1 and 0 <= y < SIZE - 1):
                continue
            if depth < renders.depths[view, round(y), round(x)] + _SHOWN_BEHIND * PIXELS_PER_MM:
                centre = _ENLARGEMENT * (x + SIZE * panel) + 0.5, _ENLARGEMENT * y + 0.5
                pen.circle(centre, _DOT_RADIUS, VISIBLE)
    return image
