"""Training faces at every pose, rendered from near-frontal photos. Their labels are exact."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Integers, Pixels
from pifa.compiled import kernel
from pifa.geometry.contour import sliding_points
from pifa.geometry.mesh import Part
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.scans.render import rasterize
from pifa.training.data.augment import random_patch
from pifa.training.data.faces import Faces
from recipes.data.hair import glasses, hair, hair_texture
from recipes.data.whole_head import MOUTH_GRID, WholeHead, colours_from, ramp

ZOOM = 1.42  # the picture's side over the face's
FINER = 1.5  # it is drawn larger and reduced, which smooths its edges
NECK = np.array([0, 70, 105], np.float32)
BURIED = 11  # mm behind what is seen, from which a point is hidden
_NO_TEXTURE = np.zeros((1, 1, 4), np.uint8)


@dataclass(frozen=True)
class Studio:
    model: ShapeModel
    head: WholeHead
    backdrops: list[Pixels]
    size: int = 112

    @cached_property
    def hairs(self) -> list[Pixels]:
        rng = np.random.default_rng(0)
        return [hair_texture(self.backdrops, rng) for _ in range(800)]

    @cached_property
    def in_depth(self) -> Floats:
        """(K,K): takes a random shape to the part of it that no frontal photo shows."""
        seen = self.model.basis[:, :68, :2].reshape(len(self.model.basis), -1) / 4
        return np.linalg.inv(np.eye(len(seen)) + seen @ seen.T)

    def turned(
        self, faces: Faces, sharp: Callable[[int], Pixels], views: int, rng: np.random.Generator
    ) -> Faces:
        """`views` pictures of each face. `sharp` gives its photo at full size, by `photos`."""
        rendered = []
        for i, coefficients in enumerate(self.model.coefficients_of(faces.shapes)):
            photo, projection = sharp(faces.photos[i]), faces.projection[i]
            larger = _scaled(projection, len(photo) / len(faces.images[i]))
            colours = colours_from(photo, larger, self.head.vertices(coefficients), self.head, rng)
            misses = faces.contour_points[i] - projection.project(faces.shapes[i])
            details = misses @ np.linalg.pinv(projection.axes).T
            rendered += [self._view(coefficients, colours, details, rng) for _ in range(views)]
        return Faces.concatenate(rendered)._replace(photos=faces.photos.repeat(views))

    def _view(
        self, coefficients: Floats, colours: Floats, details: Floats, rng: np.random.Generator
    ) -> Faces:
        head, colours, fine = self.head, colours.astype(np.float32), round(FINER * self.size)
        chance = rng.standard_normal((2, len(coefficients)))
        coefficients = coefficients + 0.9 * self.in_depth @ chance[0] + 0.2 * chance[1]
        if rng.random() < 0.1:
            coefficients += rng.uniform(0.15, 0.8) * head.jaw_drop
            colours[-np.prod(MOUTH_GRID) :] *= rng.uniform(0.1, 0.6)
        shape = self.model.shapes(coefficients)
        yaw = rng.choice([-1, 1]) * 97 * rng.random() ** 0.8
        rotation = rotation_from_angles(yaw, np.clip(rng.normal(0, 17), -55, 55), rng.normal(0, 5))
        box = tight_boxes(shape @ rotation[:2].T)
        scale = fine / ZOOM / box_sides(box)
        camera = Projection(scale, rotation, fine / 2 - scale * box_centres(box))

        collar = head.mean[:, 1] + 0.45 * (head.mean[:, 2] - 50) > rng.uniform(110, 190)
        colours[collar] = rng.uniform(0, 1) ** 2 * 230 * rng.uniform(0.7, 1.1, 3)
        vertices = _bent(head.vertices(coefficients), head.mean, yaw, rng)
        skin = (
            vertices,
            head.normals,
            Part(*_facing(vertices @ rotation[:2].T, head.triangles, colours), _NO_TEXTURE),
        )
        worn = (
            [hair(self.hairs[rng.integers(len(self.hairs))], shape, rng)]
            if rng.random() < 0.94
            else []
        )
        worn += [glasses(shape, rng)] if rng.random() < 0.13 else []

        image, depths, hidden = self._backdrop(fine, rng), np.full((fine, fine), np.inf), []
        lamp, contrast = rng.normal((0, -0.5, -0.5), 0.7), rng.beta(1.6, 2.4)
        lamp = lamp / np.linalg.norm(lamp) @ rotation
        for parts in [skin], worn:
            for vertices, normals, part in parts:
                light = 1 + contrast * (1.5 * ramp(normals @ lamp, -0.25, 1) - 0.85)
                rasterize(_with_depth(camera, vertices), light, *part, image, depths)
            hidden.append(_hidden(_with_depth(camera, shape), depths, scale))

        projection = _scaled(camera, self.size / fine)
        outline = FaceState.stack([projection.with_shape(coefficients)]).contour_points(self.model)[
            0
        ]
        outline += np.where(
            sliding_points(self.model.paths)[:, None], 0, details @ projection.axes.T
        )
        covered = np.where(hidden[0], np.nan, hidden[1])
        return Faces(
            images=[_photographed(image, self.size, rng)],
            projection=Projection.stack([projection]),
            shapes=shape[None],
            contour_points=outline[None],
            turned=1.0 * hidden[0][None],
            covered=covered[None],
            boxes=np.full((1, 4), np.nan),
            photos=np.zeros(1, int),
        )

    def _backdrop(self, fine: int, rng: np.random.Generator) -> Pixels:
        size = rng.choice([2, 8, 24, 84, fine])  # a portrait's background is often out of focus
        patch = Image.fromarray(random_patch(self.backdrops, size, rng))
        return np.array(patch.resize((fine, fine), Image.Resampling.BILINEAR))


def _scaled(projection: Projection, factor: float) -> Projection:
    """In a resized image, whose corner is half a pixel from the origin."""
    return projection.zoomed(factor).shifted((factor - 1) / 2)


def _with_depth(camera: Projection, points: Floats) -> Floats:
    return np.column_stack([camera.project(points), camera.scale * points @ camera.line_of_sight])


def _bent(vertices: Floats, mean: Floats, yaw: float, rng: np.random.Generator) -> Floats:
    """The shoulders stay behind as the head turns and nods."""
    share = ramp(mean[:, 1], 60, 160) * ramp(mean[:, 2], 25, 60)
    turn = rotation_from_angles(-yaw * rng.uniform(0, 0.6), rng.normal(0, 12), rng.normal(0, 8))
    return vertices + share[:, None] * ((vertices - NECK) @ np.float32(turn.T - np.eye(3)))


@kernel
def _facing(seen: Floats, triangles: Integers, colours: Floats) -> tuple[Integers, Floats]:
    """The triangles that face the camera, and their corners' colours: half the drawing."""
    kept, paint, count = np.empty_like(triangles), np.empty((len(triangles), 3, 3), np.float32), 0
    for i in range(len(triangles)):
        a, b, c = triangles[i, 0], triangles[i, 1], triangles[i, 2]
        clockwise = (seen[b, 0] - seen[a, 0]) * (seen[c, 1] - seen[a, 1])
        if clockwise < (seen[c, 0] - seen[a, 0]) * (seen[b, 1] - seen[a, 1]):
            for corner in range(3):
                kept[count, corner] = triangles[i, corner]
                for channel in range(3):
                    paint[count, corner, channel] = colours[triangles[i, corner], channel]
            count += 1
    return kept[:count], paint[:count]


def _hidden(points: Floats, depths: Floats, scale: float) -> Floats:
    """A point on the outline is still seen, so the deepest of the pixels round it counts."""
    columns, rows = np.rint(points[:, :2].T).astype(int).clip(1, len(depths) - 2)
    around = depths[rows[:, None] + (0, 0, 0, 1, -1), columns[:, None] + (0, 1, -1, 0, 0)]
    return points[:, 2] - around.max(axis=1) > BURIED * scale


def _photographed(image: Pixels, size: int, rng: np.random.Generator) -> Pixels:
    picture = Image.fromarray(image).resize((size, size), Image.Resampling.BICUBIC)
    if rng.random() < 0.5:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(45, 95)))
        picture = Image.open(file)
    return np.asarray(picture)
