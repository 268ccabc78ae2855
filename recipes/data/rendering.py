"""Training faces at every pose, rendered from near-frontal photos. Their labels are exact.

Lengths are millimetres in the shape model's frame. The ranges were set by eye.
"""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.compiled import kernel
from pifa.geometry.contour import sliding_points
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.scheme import built_in_indices
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.imaging.raster import rasterize
from pifa.training.data.faces import Faces
from pifa.training.data.patches import random_patch
from recipes.data.glasses import glasses
from recipes.data.hair import hair, hair_texture
from recipes.data.meshes import Piece, coloured, ramp
from recipes.data.whole_head import MOUTH, WholeHead, colours_from

_ZOOM = 1.42  # the picture's side over the face's, as in AFLW's crops
_OVERSAMPLING = 1.5  # it is drawn larger and then reduced, which smooths its edges
_HAIR_TEXTURES = 800

# A frontal photo tells a shape's x and y to within about this, and leaves its depth open. So each
# render gets a new depth, and a little of any other change. These are standard deviations.
_PHOTO_NOISE, _DEPTH_CHANGE, _SHAPE_CHANGE = 4, 0.9, 0.2
_OPEN_MOUTH_CHANCE, _OPENINGS, _MOUTH_BRIGHTNESS = 0.1, (0.15, 0.8), (0.1, 0.6)
_HAIR_CHANCE, _GLASSES_CHANCE = 0.94, 0.13
_COLLAR_HEIGHTS, _COLLAR_RISE = (110, 190), 0.45  # a collar is higher at the back
_NECK = np.array([0, 70, 105], np.float32)  # the point that the head turns about

_MAX_YAW, _YAW_EXPONENT = 97, 0.8  # an exponent under 1 favours the profiles
_PITCH, _MAX_PITCH, _ROLL = 17, 55, 5  # degrees: a standard deviation, a limit, a deviation
_USUAL_LAMP, _LAMP_SPREAD = (0, -0.5, -0.5), 0.7  # it is mostly above the camera
_CONTRAST_BETA = 1.6, 2.4
_BACKDROP_SIDES = [2, 8, 24, 84]  # pixels. A portrait's background is often out of focus
_JPEG_CHANCE, _JPEG_QUALITIES = 0.5, (45, 95)
_BURIED = 11  # a point that is so far behind what is seen there is hidden
_LID_MIDDLES = [built_in_indices(f"{side}_eye_*er_*er") for side in ("right", "left")]


@dataclass(frozen=True)
class Studio:
    model: ShapeModel
    head: WholeHead
    backdrops: list[Pixels]
    size: int = 128
    """A picture's side in pixels."""

    @cached_property
    def _hair_textures(self) -> list[Pixels]:
        rng = np.random.default_rng(0)
        return [hair_texture(self.backdrops, rng) for _ in range(_HAIR_TEXTURES)]

    @cached_property
    def _unseen_part(self) -> Floats:
        """(K,K): takes random coefficients to the part of them that no frontal photo shows."""
        model = self.model
        seen = model.basis[:, : model.landmarks, :2].reshape(model.modes, -1) / _PHOTO_NOISE
        return np.linalg.inv(np.eye(model.modes) + seen @ seen.T)

    def turned(self, faces: Faces, views: int, rng: np.random.Generator) -> Faces:
        """`views` pictures of each face, whose image must be square."""
        rendered = []
        for i, coefficients in enumerate(self.model.coefficients_of(faces.shapes)):
            source = faces.take([i])
            vertices = self.head.vertices(coefficients)
            colours = colours_from(faces.images[i], faces.projection[i], vertices, self.head, rng)
            rendered += [self._view(source, coefficients, colours, rng) for _ in range(views)]
        return Faces.concatenate(rendered)._replace(photos=faces.photos.repeat(views))

    def _view(
        self, source: Faces, coefficients: Floats, colours: Floats, rng: np.random.Generator
    ) -> Faces:
        """One picture of a variant of this one face's head, in a random pose."""
        opens_mouth = rng.random() < _OPEN_MOUTH_CHANCE
        coefficients, colours = self._varied(coefficients, colours, opens_mouth, rng)
        shape, drawn_size = self.model.shapes(coefficients), round(_OVERSAMPLING * self.size)
        yaw = rng.choice([-1, 1]) * _MAX_YAW * rng.random() ** _YAW_EXPONENT
        camera = _camera(shape, yaw, drawn_size, rng)
        body = self._body(coefficients, colours, camera, yaw, rng)
        worn = self._worn(shape, rng)

        canvas = _Canvas(self._backdrop(drawn_size, rng), camera, rng)
        canvas.draw(body)
        turned = canvas.hides(shape)
        for piece in worn:
            canvas.draw(piece)
        covered = np.where(turned, np.nan, canvas.hides(shape))

        state = FaceState.stack([_resized(camera, self.size / drawn_size).with_shape(coefficients)])
        image = _photographed(canvas.image, self.size, rng)
        face = Faces.unlabelled([image], state.projection, shape[None], self.model.landmarks)
        # What the shape model misses of the labels, as of lids and lips, turns with the head.
        into_view = (state.axes @ np.linalg.pinv(source.projection.axes)).mT
        residuals = (source.contour_points - source.points) @ into_view
        on_jaw = sliding_points(self.model.paths)[:, None]
        # An iris lies about as deep as the middles of its lids.
        from_lids = (source.irises - source.points[:, _LID_MIDDLES].mean(axis=2)) @ into_view
        return face._replace(
            contour_points=state.contour_points(self.model) + np.where(on_jaw, 0, residuals),
            turned=turned[None].astype(float),
            covered=covered[None],
            irises=face.points[:, _LID_MIDDLES].mean(axis=2) + from_lids,
            blendshapes=face.blendshapes if opens_mouth else source.blendshapes,
        )

    def _varied(
        self, coefficients: Floats, colours: Floats, opens_mouth: bool, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Another shape that would look the same from the front, but for the mouth."""
        in_depth, in_all = rng.standard_normal((2, len(coefficients)))
        coefficients = coefficients + _DEPTH_CHANGE * self._unseen_part @ in_depth
        coefficients += _SHAPE_CHANGE * in_all
        colours = colours.astype(np.float32)
        if opens_mouth:
            coefficients += rng.uniform(*_OPENINGS) * self.head.jaw_drop
            colours[MOUTH] *= rng.uniform(*_MOUTH_BRIGHTNESS)
        return coefficients, colours

    def _body(
        self,
        coefficients: Floats,
        colours: Floats,
        camera: Projection,
        yaw: float,
        rng: np.random.Generator,
    ) -> Piece:
        """The head and its shoulders. It paints clothes into `colours`, most of them dark."""
        head, (_, y, z) = self.head, self.head.mean.T
        is_clothed = y + _COLLAR_RISE * (z - 50) > rng.uniform(*_COLLAR_HEIGHTS)
        colours[is_clothed] = rng.uniform(0, 1) ** 2 * 230 * rng.uniform(0.7, 1.1, 3)
        vertices = _with_shoulders_turned(head.vertices(coefficients), head.mean, yaw, rng)
        in_image = vertices @ camera.rotation[:2].T
        triangles, paint = _front_triangles(in_image, head.triangles, colours)
        return Piece(vertices, head.normals, coloured(triangles, paint))

    def _worn(self, shape: Floats, rng: np.random.Generator) -> list[Piece]:
        worn = []
        if rng.random() < _HAIR_CHANCE:
            worn.append(hair(self._hair_textures[rng.integers(_HAIR_TEXTURES)], shape, rng))
        if rng.random() < _GLASSES_CHANCE:
            worn.append(glasses(shape, rng))
        return worn

    def _backdrop(self, size: int, rng: np.random.Generator) -> Pixels:
        patch = random_patch(self.backdrops, rng.choice([*_BACKDROP_SIDES, size]), rng)
        return np.array(Image.fromarray(patch).resize((size, size), Image.Resampling.BILINEAR))


class _Canvas:
    """An image with its depths, a camera and a random lamp."""

    def __init__(self, image: Pixels, camera: Projection, rng: np.random.Generator) -> None:
        self.image, self.camera, self.depths = image, camera, np.full(image.shape[:2], np.inf)
        lamp, self.contrast = rng.normal(_USUAL_LAMP, _LAMP_SPREAD), rng.beta(*_CONTRAST_BETA)
        self.lamp = lamp / np.linalg.norm(lamp) @ camera.rotation

    def draw(self, piece: Piece) -> None:
        # The light reaches a little way round the head, and is about 1 on average.
        light = 1 + self.contrast * (1.5 * ramp(piece.normals @ self.lamp, -0.25, 1) - 0.85)
        seen, part = self._with_depth(piece.vertices), piece.part
        rasterize(seen, light, part.triangles, part.paint, part.texture, self.image, self.depths)

    def hides(self, points: Floats) -> Flags:
        """Which of (N,3) points lie behind what has been drawn so far."""
        x, y, depths = self._with_depth(points).T
        columns, rows = np.rint([x, y]).astype(int).clip(1, len(self.depths) - 2)[..., None]
        # A point on the outline is still seen, so the deepest of the pixels round it counts.
        around = self.depths[rows + (0, 0, 0, 1, -1), columns + (0, 1, -1, 0, 0)]
        return depths - around.max(axis=1) > _BURIED * self.camera.scale

    def _with_depth(self, points: Floats) -> Floats:
        depths = self.camera.scale * points @ self.camera.line_of_sight
        return np.column_stack([self.camera.project(points), depths])


def _camera(shape: Floats, yaw: float, size: int, rng: np.random.Generator) -> Projection:
    """At this yaw and a random pitch and roll, with the face in the middle of the picture."""
    pitch = np.clip(rng.normal(0, _PITCH), -_MAX_PITCH, _MAX_PITCH)
    rotation = rotation_from_angles(yaw, pitch, rng.normal(0, _ROLL))
    box = tight_boxes(shape @ rotation[:2].T)
    scale = size / _ZOOM / box_sides(box)
    return Projection(scale, rotation, size / 2 - scale * box_centres(box))


def _resized(projection: Projection, factor: float) -> Projection:
    """In a resized image, whose corner is half a pixel from the origin."""
    return projection.zoomed(factor).shifted((factor - 1) / 2)


def _with_shoulders_turned(
    vertices: Floats, mean: Floats, yaw: float, rng: np.random.Generator
) -> Floats:
    """The shoulders stay behind as the head turns and nods, and the neck blends between them."""
    below_chin, behind_chin = ramp(mean[:, 1], 60, 160), ramp(mean[:, 2], 25, 60)
    turn = rotation_from_angles(-yaw * rng.uniform(0, 0.6), rng.normal(0, 12), rng.normal(0, 8))
    moves = (vertices - _NECK) @ np.float32(turn.T - np.eye(3))
    return vertices + (below_chin * behind_chin)[:, None] * moves


@kernel
def _front_triangles(seen: Floats, triangles: Integers, colours: Floats) -> tuple[Integers, Floats]:
    """The triangles that face the camera, and their corners' colours. That halves the drawing."""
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


def _photographed(image: Pixels, size: int, rng: np.random.Generator) -> Pixels:
    """Reduced to this size, and sometimes with the marks of JPEG."""
    picture = Image.fromarray(image).resize((size, size), Image.Resampling.BICUBIC)
    if rng.random() < _JPEG_CHANCE:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(*_JPEG_QUALITIES)))
        picture = Image.open(file)
    return np.asarray(picture)
