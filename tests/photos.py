"""Public-domain photos that Matplotlib and scikit-image ship, and labelled faces made of them."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image

import pifa
from pifa.geometry.pose import rotation_from_angles

PORTRAIT = Path(matplotlib.get_data_path()) / "sample_data" / "grace_hopper.jpg"


def sample_photo(name):
    return np.array(Image.open(str(files("skimage") / "data" / name)).convert("RGB"))


def posed_photos(count, seed, model="default"):
    """Two portraits, turned, scaled, stretched and mirrored, model-labelled by `model`."""
    rng, aligner, images, points = np.random.default_rng(seed), pifa.Aligner(model), [], []
    sources = [Image.open(PORTRAIT), Image.fromarray(sample_photo("astronaut.png"))]
    faces = [aligner(source)[0] for source in sources]
    for i in range(count):
        face, turn, mirrored = faces[i % 2], rng.normal(0, 0.2), i % 4 > 1
        step = np.ptp(face.points, axis=0).max() / rng.uniform(70, 100)
        axes = step * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        axes *= (-1 if mirrored else 1) * rng.uniform(0.9, 1.1), 1
        corner = face.points.mean(axis=0) - axes @ rng.uniform(80, 120, 2)
        warp = np.c_[axes, corner].ravel()
        image = sources[i % 2].transform((200, 200), Image.AFFINE, warp, Image.BICUBIC)
        moved = (face.contour_points + 0.5 - corner) @ np.linalg.inv(axes).T - 0.5
        images.append(np.array(image))
        points.append(moved[face.scheme.mirror] if mirrored else moved)
    return images, np.array(points)


def turned(face, yaw):
    """A made-up face with this one's shape, as if it were seen at another yaw."""
    rotation = rotation_from_angles(float(yaw), 0.0, 0.0)
    centre = np.append(face.points.mean(axis=0), 0)

    def posed(shape):
        return face.pixels_per_mm * shape @ rotation.T + centre

    points_3d = posed(face.shape)
    return replace(
        face,
        points=points_3d[:, :2],
        contour_points=points_3d[:, :2],
        points_3d=points_3d,
        irises=posed(face.mesh_shape[[468, 473]])[:, :2],
        pose=pifa.Pose(rotation, yaw=yaw, pitch=0, roll=0),
    )
