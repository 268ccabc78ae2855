"""`Face.transform` on heads that are rendered through a true perspective camera."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from comparison import Comparison
from london import views
from scipy.interpolate import RBFInterpolator
from scipy.spatial.transform import Rotation
from tables import table

import pifa
from pifa.arrays import Floats, Pixels
from pifa.geometry.mesh import Part
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import STEADY_POINTS
from pifa.geometry.shape_model import superimpose
from recipes.data.avatars import Avatar
from recipes.data.facekit import SKIN_TRIANGLES, FaceKit
from recipes.mesh.heads import Registration

DISTANCES, OFF_AXIS = (250, 500, 1000, 2000), (0, 20, 40)  # mm and degrees
HEADS = 20
MAX_YAW, MAX_PITCH, MAX_ROLL = 45, 20, 15  # from the line of sight
GAPE, TALKING_DISTANCE, FRAMES = 0.6, 600, 10  # of the kit's widest; mm; with each mouth
SIDE, PIXELS_PER_MM = 320, 0.8
EYEBALLS = slice(42_572, 48_836)  # the kit's triangles


class Shot(NamedTuple):
    photo: Pixels
    camera: pifa.Camera
    transform: Floats
    distance: int
    off_axis: int


def heads(run: Comparison) -> Iterator[tuple[Avatar, Floats]]:
    """Random FaceKit heads of the average size, each with a London photo on it, and how far its
    vertices go as its mouth opens.

    Their origin and axes are those of `shape`. FaceLandmarker, and no model of ours, tells where
    the photo's features must go.
    """
    kit, rng = FaceKit.read(run.data / "ict-facekit"), np.random.default_rng(1)
    places, mean = Registration.read(run.data).places, pifa.Model.load("open").shape_model.mean
    triangles = np.int32(np.concatenate([kit.triangles[:SKIN_TRIANGLES], kit.triangles[EYEBALLS]]))
    gape = GAPE * kit.deltas[kit.identities + kit.expression_names.index("jawOpen")]
    photos = views(run.data, "neutral_front")[:HEADS]
    for photo, mesh in zip(photos, run.landmarker(photos).meshes, strict=True):
        identity = rng.standard_normal(kit.identities)
        vertices = kit.neutral + np.tensordot(identity, kit.deltas[: kit.identities], 1)
        landmarks = vertices[kit.landmark_vertices] + kit.landmark_offsets
        (head,), _ = superimpose(np.concatenate([landmarks, vertices])[None], mean, STEADY_POINTS)
        landmarks, vertices = np.split(head, [len(landmarks)])
        on_skin = places.on(vertices)[:, :2]
        pixels = RBFInterpolator(on_skin, mesh[: len(on_skin), :2], smoothing=50)(vertices[:, :2])
        paint = np.float32((pixels + 0.5) / len(photo)).clip(0.001, 0.999)[triangles]
        texture = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
        yield Avatar(vertices - landmarks.mean(axis=0), Part(triangles, paint, texture), []), gape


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


def mouth_films(head: Avatar, gape: Floats) -> tuple[list[Pixels], pifa.Camera]:
    """The frames of a head that stays where it is, and opens its mouth halfway through."""
    transform, focal = np.eye(4), PIXELS_PER_MM * TALKING_DISTANCE
    transform[2, 3], camera = TALKING_DISTANCE, pifa.Camera(focal, focal, SIDE / 2, SIDE / 2)
    mouths = head, head._replace(vertices=head.vertices + gape)
    photos = [mouth.photo(transform, camera, (SIDE, SIDE)) for mouth in mouths]
    return [photo for photo in photos for _ in range(FRAMES)], camera


def changes_of_distance(aligner: pifa.Aligner, frames: list[Pixels]) -> list[float]:
    """In percent, as the mouth opens: between single photos, and in the tracker."""
    tracker = pifa.Tracker(aligner)
    tracked = [tracker.update(frame)[0] for frame in frames]
    pairs = [aligner(frames[0])[0], aligner(frames[-1])[0]], [tracked[FRAMES - 1], tracked[-1]]
    return [100 * abs(wide.transform[2, 3] / shut.transform[2, 3] - 1) for shut, wide in pairs]


def main(run: Comparison) -> None:
    rng, taken, films = np.random.default_rng(1), [], []
    for head, gape in heads(run):
        taken += shots(head, rng)
        films.append(mouth_films(head, gape))
    groups = {"All": [True] * len(taken)}
    groups |= {f"{mm / 1000:g} m": [shot.distance == mm for shot in taken] for mm in DISTANCES}
    groups |= {f"{angle}° off": [shot.off_axis == angle for shot in taken] for angle in OFF_AXIS}
    rows, mouths = {}, {}
    for name, aligner in run.aligners.items():
        found = np.full((len(taken), 2), np.nan)
        for i, shot in enumerate(taken):
            for face in pifa.Aligner(aligner.model, camera=shot.camera)(shot.photo)[:1]:
                found[i] = errors(face.transform, shot.transform)
        distances, rotations = np.transpose([np.nanmean(found[g], axis=0) for g in groups.values()])
        rows |= {f"{name}, distance, %": distances, f"{name}, rotation, °": rotations}
        changes = [
            changes_of_distance(pifa.Aligner(aligner.model, camera=camera), frames)
            for frames, camera in films
        ]
        mouths[name] = np.mean(changes, axis=0)
    table(f"Mean error in {len(taken)} shots", list(groups), rows)
    table("Change of distance as the mouth opens, %", ["In photos", "Tracked"], mouths)


if __name__ == "__main__":
    main(Comparison.from_arguments(__doc__))
