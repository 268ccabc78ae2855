"""Turned heads made from a user's photos, for the poses that those photos lack."""

from functools import cache

import numpy as np
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist
from scipy.special import softmax

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.mesh import Mesh, Part
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import Projection
from pifa.geometry.surface import surface
from pifa.scans.render import render
from pifa.training.data.faces import Faces
from pifa.training.data.patches import random_patch

_PROFILE_FROM, _ENOUGH_PROFILES = 60.0, 0.1  # degrees of yaw, and a share of the faces
_TURNED_FROM, _TURNED_TO = 40.0, 100.0  # degrees of yaw. Nearer to the front, the labels decide
_RENDERS = 600  # augmentation varies each one further
_PITCH, _ROLL = 12.0, 8.0  # standard deviations in degrees, about those of everyday photos
_SIZE, _PIXELS_PER_MM = 128, 0.55  # the face is then about as large as the fine network sees it
_FOLLOWED_WITHIN = 12.0  # mm: the skin moves with the landmarks that are about this near
_AXIS_DEPTH, _RADIUS = 110.0, 80.0  # mm: of the upright cylinder that the skin is unrolled from
_STEEPEST = 2.5  # the steepest slope of the outer skin over that cylinder
_NOSE_AND_MOUTH = 50.0  # mm from the face's centre. The chin overhangs too, and the neck must stay
_LONGEST_EDGE = 30.0  # mm: a longer triangle spans a gap in the skin's outline


def lacks_profiles(faces: Faces) -> bool:
    """Whether too few faces are seen from the side for a network to keep such poses."""
    profiles = np.abs(faces.projection.yaw) > _PROFILE_FROM
    return bool(profiles.mean() < _ENOUGH_PROFILES)


def turned_faces(
    faces: Faces, model: ShapeModel, backgrounds: list[Pixels], rng: np.random.Generator
) -> Faces:
    """Render heads from the side, each with one of the faces' shape and photo.

    A render has its true pose and shape, and no labelled points.
    """
    # Only a photo from near the front shows both sides of the head.
    yaws = np.abs(faces.projection.yaw)
    nearly_frontal = np.flatnonzero(yaws <= max(_TURNED_FROM, np.median(yaws)))
    sources = faces.take(np.resize(rng.permutation(nearly_frontal), _RENDERS))
    skin, triangles = skin_mesh()
    landmarks = model.mean[: model.tracked]
    distances = cdist(skin, landmarks)
    # (V,T): how far each point of the skin follows each landmark, to take on a face's shape.
    skinning = softmax(-distances / _FOLLOWED_WITHIN, axis=1)

    images, poses = [], []
    for i, photo in enumerate(sources.images):
        vertices = skin + skinning @ (sources.shapes[i] - landmarks)
        in_photo = sources.projection[i].project(vertices)
        pose = _side_pose(rng)
        camera = np.column_stack([pose.scale * pose.rotation, [*pose.translation, 0]])
        image, depths = render(_textured(vertices, triangles, photo, in_photo), camera, _SIZE)
        beside_head = np.isinf(depths)
        image[beside_head] = random_patch(backgrounds, _SIZE, rng)[beside_head]
        images.append(image)
        poses.append(pose)
    return Faces.unlabelled(images, Projection.stack(poses), sources.shapes, model.landmarks)


@cache
def skin_mesh() -> tuple[Floats, Integers]:
    """The mean head's (V,3) skin points, and (F,3) triangles between them."""
    skin = np.unique(surface()[0], axis=0)
    x, y, z = skin.T
    unrolled = np.column_stack([_RADIUS * np.arctan2(x, _AXIS_DEPTH - z), y])
    radii = np.hypot(x, _AXIS_DEPTH - z)
    # Points inside the nostrils and the mouth lie steeply below others, and would tear the mesh.
    buried = (radii - radii[:, None] > _STEEPEST * cdist(unrolled, unrolled)).any(axis=1)
    buried &= np.hypot(x, y) < _NOSE_AND_MOUTH
    skin, triangles = skin[~buried], Delaunay(unrolled[~buried]).simplices
    return skin, triangles[np.ptp(skin[triangles], axis=1).max(axis=1) < _LONGEST_EDGE]


def _textured(vertices: Floats, triangles: Integers, photo: Pixels, in_photo: Floats) -> Mesh:
    """The mesh, painted with the photo. `in_photo` (V,2) says where each vertex lies in it."""
    height, width = photo.shape[:2]
    # The texture would repeat beyond the photo's edge, so the edge itself is used there.
    coordinates = (in_photo.clip(0, (width - 1, height - 1)) + 0.5) / (width, height)
    opaque = np.dstack([photo, np.full((height, width), 255, np.uint8)])
    return Mesh(vertices, (Part(triangles, coordinates[triangles].astype(np.float32), opaque),))


def _side_pose(rng: np.random.Generator) -> Projection:
    """A head that is seen from its left or its right, in the render's middle."""
    yaw = rng.choice([-1, 1]) * rng.uniform(_TURNED_FROM, _TURNED_TO)
    rotation = rotation_from_angles(yaw, rng.normal(0, _PITCH), rng.normal(0, _ROLL))
    return Projection(np.array(_PIXELS_PER_MM), rotation, np.full(2, _SIZE / 2))
