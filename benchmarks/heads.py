"""Head scans to measure on: FaceKit samples whose landmarks are known, and the textured heads."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh
from peers import Dlib, YuNet
from PIL import Image
from scipy.interpolate import RBFInterpolator

from pifa.arrays import Floats
from pifa.readers.images import read_image

SHOWN_TRIANGLES = 48_836


def textured(
    vertices: Floats, triangles: Floats, uv: Floats, image: Image.Image
) -> trimesh.Trimesh:
    visual = trimesh.visual.TextureVisuals(uv=uv, image=image)
    return trimesh.Trimesh(vertices, triangles, visual=visual, process=False)


def artists_heads(data: Path) -> Iterator[tuple[str, trimesh.Trimesh]]:
    for path in sorted((data / "heads").glob("*.npz")):
        head, image = np.load(path), Image.open(path.with_suffix(".webp")).convert("RGB")
        yield path.stem, textured(head["vertices"], head["triangles"], head["uv"], image)


def facekit_heads(data: Path, dlib: Dlib, count: int) -> Iterator[tuple[trimesh.Trimesh, Floats]]:
    """Random identities and their true landmarks, in millimetres, each with a London photo on it.

    dlib, and no model of ours, tells where the photo's features must go.
    """
    kit, anatomy = (
        dict(np.load(data / f"ict-facekit/{name}.npz")) for name in ("ict_facekit", "anatomical68")
    )
    archive = zipfile.ZipFile(data / "london/images.zip")
    yunet = YuNet(data)
    rng = np.random.default_rng(0)
    names = [
        name
        for name in archive.namelist()
        if name.startswith("neutral_front/") and name.endswith(".webp")
    ]
    identities = kit["identity"].astype(np.float32)
    for name in np.resize(names, count):
        photo = read_image(archive.read(name)).rgb
        x0, y0, x1, y1 = yunet.boxes(photo[..., ::-1].copy())[0]
        marks = dlib.points(photo, (x0, y0 + 0.2 * (y1 - y0), x1, y1))
        vertices = 10 * (
            kit["neutral"]
            + np.tensordot(rng.standard_normal(len(identities), np.float32), identities, 1)
        )
        truth = vertices[anatomy["vertex"]] + 10 * anatomy["offset"]
        pixels = RBFInterpolator(truth[:, :2], marks, smoothing=2.0)(vertices[:, :2])
        uv = ((pixels + 0.5) / photo.shape[1::-1]).clip(0.001, 0.999) * (1, -1) + (0, 1)
        yield (
            textured(vertices, kit["triangles"][:SHOWN_TRIANGLES], uv, Image.fromarray(photo)),
            truth,
        )
