"""The VALID avatars' heads, whose eyeballs can be turned, seen in true perspective."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.spatial.transform import Rotation

from pifa import Camera
from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.gaze import EYEBALL
from pifa.geometry.mesh import Mesh, Part
from pifa.geometry.pose import rotation_from_angles
from pifa.imaging.raster import rasterize

AHEAD = np.array([0.0, 0.0, -1.0])
"""The direction that a head faces, in its own axes."""
_TO_OUR_AXES = np.array([10.0, -10.0, -10.0])  # from centimetres, y up and z out of the face
_EYEBALL_VERTICES = 201
_BACKDROP, _AMBIENT, _LAMP = 170, 0.6, np.array([0.0, -0.4, -0.92])
_OVERSAMPLING = 2


class Avatar(NamedTuple):
    """In millimetres, in the axes of a head."""

    vertices: Floats
    part: Part
    eyeballs: list[Integers]
    """The vertices of each."""

    def looking(self, direction: Floats) -> "Avatar":
        """With the pupils where human eyes have them when they look that way.

        The artists' eyeballs are larger than anyone's, so they are turned by less.
        """
        vertices = self.vertices.copy()
        for eyeball in self.eyeballs:
            centre, radius = _sphere_through(vertices[eyeball])
            sideways = direction[:2] * EYEBALL.radius / radius
            turn, _ = Rotation.align_vectors([*sideways, -np.sqrt(1 - sideways @ sideways)], AHEAD)
            vertices[eyeball] = centre + turn.apply(vertices[eyeball] - centre)
        return self._replace(vertices=vertices)

    def photo(self, transform: Floats, camera: Camera, size: tuple[int, int]) -> Pixels:
        """`transform` (4,4) takes the head to the camera's millimetres."""
        placed, part = self.vertices @ transform[:3, :3].T + transform[:3, 3], self.part
        pixels = _OVERSAMPLING * (camera.project(placed) + 0.5) - 0.5
        light = _AMBIENT + (1 - _AMBIENT) * np.abs(Mesh(placed, (part,)).normals @ _LAMP)
        width, height = _OVERSAMPLING * np.array(size)
        image = np.full((height, width, 3), _BACKDROP, np.uint8)
        seen, depths = np.column_stack([pixels, placed[:, 2]]), np.full((height, width), np.inf)
        rasterize(seen, light, part.triangles, part.paint, part.texture, image, depths)
        return np.asarray(Image.fromarray(image).reduce(_OVERSAMPLING))


def avatar_paths(data: Path, sex: str = "[FM]") -> list[Path]:
    """The women, "F", are for calibrating, and the men, "M", for measuring what that gives."""
    return sorted((data / "heads").glob(f"*_{sex}_1.npz"))


def read_avatar(path: Path) -> Avatar:
    """With the origin between the eyes."""
    file, texture = np.load(path), Image.open(path.with_suffix(".webp")).convert("RGBA")
    vertices, triangles = file["vertices"] * _TO_OUR_AXES, file["triangles"].astype(np.int32)
    ends = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    edges = sparse.coo_array((np.ones(triangles.size), ends), (len(vertices), len(vertices)))
    _, pieces = sparse.csgraph.connected_components(edges, directed=False)
    eyeballs = [
        np.flatnonzero(pieces == piece)
        for piece in np.flatnonzero(np.bincount(pieces) == _EYEBALL_VERTICES)
    ]
    paint = np.float32(file["uv"] * (1, -1) + (0, 1))[triangles]
    vertices -= vertices[np.concatenate(eyeballs)].mean(axis=0)
    return Avatar(vertices, Part(triangles, paint, np.asarray(texture)), eyeballs)


def _sphere_through(points: Floats) -> tuple[Floats, float]:
    system = np.column_stack([2 * points, np.ones(len(points))])
    (*centre, rest), *_ = np.linalg.lstsq(system, (points**2).sum(axis=1))
    return np.array(centre), np.sqrt(rest + np.dot(centre, centre))


class Look(NamedTuple):
    photo: Pixels
    direction: Floats
    """(3,), as `Gaze.direction`."""
    in_head: Floats
    """(3,): the same in the head's axes."""
    yaw: float
    """Of the head."""


_PORTRAIT, _PORTRAIT_LENS, _PORTRAIT_DISTANCE = (320, 320), 15, 1200  # pixels, degrees and mm
_MAX_YAW, _MAX_PITCH, _MAX_EYE_TURN = 60, 15, 30
_UP_AND_DOWN = 2 / 3  # of the sideways range, as the avatars' lids do not follow their eyes


def looks(avatar: Avatar, count: int, rng: np.random.Generator) -> list[Look]:
    """Portraits at random poses, with the eyes turned anywhere within their range."""
    camera, made = Camera.from_fov(_PORTRAIT_LENS, _PORTRAIT), []
    for _ in range(count):
        yaw, pitch = rng.uniform(-1, 1, 2) * (_MAX_YAW, _MAX_PITCH)
        turn, bearing = _MAX_EYE_TURN * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi)
        eyes = rotation_from_angles(
            turn * np.cos(bearing), _UP_AND_DOWN * turn * np.sin(bearing), 0.0
        )
        transform = np.eye(4)
        transform[:3, :3], transform[2, 3] = (
            rotation_from_angles(yaw, pitch, 0.0),
            _PORTRAIT_DISTANCE,
        )
        photo = avatar.looking(eyes @ AHEAD).photo(transform, camera, _PORTRAIT)
        made.append(Look(photo, transform[:3, :3] @ eyes @ AHEAD, eyes @ AHEAD, yaw))
    return made
