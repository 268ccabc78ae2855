"""Landmarks, and a picture to check them by, for each of many scans."""

import gc
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pifa.aligner import Aligner
from pifa.errors import DataError, OutputError
from pifa.imaging.drawing import VISIBLE
from pifa.readers.meshes import read_mesh
from pifa.scans.landmarks import VIEWS, Landmarks, Renders, find_points, landmarks_of, render_views
from pifa.scans.orienting import PIXELS_PER_MM, SIZE, find_head
from pifa.writers.drawings import save_drawing

_SHOWN, _ENLARGED = ((45, 0), (0, 0), (-45, 0)), 2


def mark_scans(
    paths: Iterable[Path], aligner: Aligner, folder: Path
) -> Iterator[Landmarks | DataError]:
    """Write each scan's landmarks and picture into the folder, replacing nothing."""
    finder = Aligner()
    for path in paths:
        try:
            mesh = read_mesh(path)
            if (head := find_head(mesh, finder)) is None:
                raise DataError(f"{path}: no face was found on the mesh")
        except DataError as error:
            yield error
            continue
        renders = render_views(mesh, head)
        landmarks = landmarks_of(renders, find_points(renders, aligner), head, aligner)
        picture = save_drawing(_picture(renders, landmarks), folder / f"{path.stem}.jpg")
        _save_points(landmarks, picture.with_suffix(".csv"))
        gc.collect(1)  # trimesh's objects hold each other, and with them the whole file
        yield landmarks


def _save_points(landmarks: Landmarks, path: Path) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            rows = (
                ",".join("" if np.isnan(x) else f"{x:.9g}" for x in row) for row in landmarks.points
            )
            file.write("x,y,z\n" + "\n".join(rows) + "\n")
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


def _picture(renders: Renders, landmarks: Landmarks) -> Image.Image:
    """Three views, each with the points that lie on or before its surface."""
    views = [VIEWS.index(view) for view in _SHOWN]
    image = Image.fromarray(np.hstack([renders.images[view] for view in views]))
    image = image.resize((_ENLARGED * image.width, _ENLARGED * SIZE), Image.Resampling.BICUBIC)
    pen, points = ImageDraw.Draw(image), landmarks.upright[np.isfinite(landmarks.upright[:, 0])]
    for panel, view in enumerate(views):
        camera = renders.cameras[view]
        for x, y, z in (points @ camera[:, :3].T + camera[:, 3]).tolist():
            if (
                0 <= min(x, y) <= max(x, y) < SIZE - 1
                and z < renders.depths[view, round(y), round(x)] + 8 * PIXELS_PER_MM
            ):
                pen.circle((_ENLARGED * (x + SIZE * panel) + 0.5, _ENLARGED * y + 0.5), 2, VISIBLE)
    return image
