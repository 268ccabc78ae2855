"""`Face.transform` on heads that are rendered through a true perspective camera."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from london import MEASURED, views
from scipy.interpolate import RBFInterpolator
from scipy.spatial.transform import Rotation

import pifa
from pifa.arrays import Floats, Pixels
from pifa.geometry.mesh import Part
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import STEADY_POINTS
from pifa.geometry.shape_model import superimpose
from recipes.data.avatars import Avatar
from recipes.data.facekit import SKIN_TRIANGLES, FaceKit
from recipes.labels.landmarker import Landmarker
from recipes.mesh.heads import Registration

DISTANCES, OFF_AXIS = (250, 500, 1000, 2000), (0, 20, 40)  # mm and degrees
HEADS = 20
MAX_YAW, MAX_PITCH, MAX_ROLL = 45, 20, 15  # from the line of sight
SIDE, PIXELS_PER_MM = 320, 0.8
EYEBALLS = slice(42_572, 48_836)  # the kit's triangles


class Shot(NamedTuple):
    photo: Pixels
    camera: pifa.Camera
    transform: Floats
    distance: int
    off_axis: int


def heads(data: Path, landmarker: Landmarker, parity: int) -> Iterator[Avatar]:
    """Random FaceKit heads of the average size, each with a London photo on it.

    Their origin and axes are those of `shape`. FaceLandmarker, and no model of ours, tells where
    the photo's features must go.
    """
    kit, rng = FaceKit.read(data / "ict-facekit"), np.random.default_rng(parity)
    places, mean = Registration.read(data).places, pifa.Model.load("open").shape_model.mean
    triangles = np.int32(np.concatenate([kit.triangles[:SKIN_TRIANGLES], kit.triangles[EYEBALLS]]))
    photos = views(data, "neutral_front", parity)[:HEADS]
    for photo, mesh in zip(photos, landmarker(photos).meshes, strict=True):
        identity = rng.standard_normal(kit.identities)
        vertices = kit.neutral + np.tensordot(identity, kit.deltas[: kit.identities], 1)
        landmarks = vertices[kit.landmark_vertices] + kit.landmark_offsets
        (head,), _ = superimpose(np.concatenate([landmarks, vertices])[None], mean, STEADY_POINTS)
        landmarks, vertices = np.split(head, [len(landmarks)])
        on_skin = places.on(vertices)[:, :2]
        pixels = RBFInterpolator(on_skin, mesh[: len(on_skin), :2], smoothing=50)(vertices[:, :2])
        paint = np.float32((pixels + 0.5) / len(photo)).clip(0.001, 0.999)[triangles]
        texture = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
        yield Avatar(vertices - landmarks.mean(axis=0), Part(triangles, paint, texture), [])


def shots(head: Avatar, rng: np.random.Generator) -> Iterator[Shot]:
    """Each photo is the part of a larger picture that shows the head."""
    for distance in DISTANCES:
        for off_axis in OFF_AXIS:
            bearing, transform = rng.uniform(0, 2 * np.pi), np.eye(4)
            axis = off_axis * np.array([np.cos(bearing), np.sin(bearing), 0])
            to_sight = Rotation.from_rotvec(axis, degrees=True).as_matrix()
            pose = rotation_from_angles(*rng.uniform(-1, 1, 3) * (MAX_YAW, MAX_PITCH, MAX_ROLL))
            transform[:3, :3], transform[:3, 3] = to_sight @ pose, distance * to_sight[:, 2]
            x, y, z = transform[:3, 3]
            focal = PIXELS_PER_MM * z * to_sight[2, 2] ** 0.5
            camera = pifa.Camera(focal, focal, SIDE / 2 - focal * x / z, SIDE / 2 - focal * y / z)
            photo = head.photo(transform, camera, (SIDE, SIDE))
            yield Shot(photo, camera, transform, distance, off_axis)


def errors(found: Floats, true: Floats) -> tuple[float, float]:
    """Of a transform: its distance's in percent, and its rotation's in degrees."""
    ratio = np.linalg.norm(found[:3, 3]) / np.linalg.norm(true[:3, 3])
    turn = Rotation.from_matrix(found[:3, :3] @ true[:3, :3].T)
    return 100 * abs(ratio - 1), np.degrees(turn.magnitude())
