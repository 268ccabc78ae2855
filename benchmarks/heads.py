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

SHOWN_TRIANGLES = 48_836  # the kit's later ones would hide the eyes
MM_PER_CM = 10
FOREHEAD = 0.2  # the share of YuNet's box that dlib's boxes leave out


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
        left, top, right, bottom = yunet.boxes_of_rgb(photo)[0]
        marks = dlib.points(photo, (left, top + FOREHEAD * (bottom - top), right, bottom))
        identity = np.tensordot(rng.standard_normal(len(identities), np.float32), identities, 1)
        vertices = MM_PER_CM * (kit["neutral"] + identity)
        truth = vertices[anatomy["vertex"]] + MM_PER_CM * anatomy["offset"]
        # A smooth warp takes the head's landmarks, as seen from the front, to the photo's.
        pixels = RBFInterpolator(truth[:, :2], marks, smoothing=2.0)(vertices[:, :2])
        height, width = photo.shape[:2]
        across, down = ((pixels + 0.5) / (width, height)).clip(0.001, 0.999).T
        uv = np.column_stack([across, 1 - down])
        yield (
            textured(vertices, kit["triangles"][:SHOWN_TRIANGLES], uv, Image.fromarray(photo)),
            truth,
        )
