"""Faces drawn on their photo."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pifa.arrays import Floats, Pixels
from pifa.face import Face, checked_faces
from pifa.face_mesh.parts import IRIS_CENTRES
from pifa.geometry.windows import box_centres, box_sides, into_windows, make_windows, tight_boxes
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample
from pifa.named import Named
from pifa.readers.images import ImageSource, read_image

VISIBLE, HIDDEN, EDGE = (0, 255, 0), (255, 0, 0), (235, 235, 235)
# The head's axes, in colours that no point has: to its left, down, and out of its face.
AXES = ((255, 0, 255), (255, 220, 0), (0, 150, 255))
WIRE, GAZE = (0, 255, 255), (255, 130, 0)
_OUT_OF_SIGHT = 20  # sides of the image
# As shares of the face's side.
_DOT_RADIUS, _AXIS_LENGTH, _FONT_SIZE, _CLOSE_UP_SIDE = 1 / 110, 0.45, 1 / 6, 1.4
_FAINTEST = 0.05  # a visibility that only what the head hides falls below
_MANY_POINTS = 30  # from which a close-up's dots are small, so that they do not touch
_font = cache(ImageFont.load_default)


def draw(
    image: ImageSource, faces: Face | Iterable[Face], show: str | Iterable[str] = "points"
) -> Image.Image:
    """Draw faces on a copy of their photo.

    Visible points are green and hidden ones red. The pose's axes come with them. The mesh is cyan,
    without what the head hides, and the gaze is an orange line from each iris. Any `id` is shown.

    Args:
        image: the photo, in any form that an `Aligner` takes. An array must be RGB.
        faces: what was found in it.
        show: any of "points", "mesh" and "gaze".
    """
    layers = [_LAYERS[name] for name in ([show] if isinstance(show, str) else show)]
    drawing = read_image(image).to_pil()
    pen = ImageDraw.Draw(drawing)
    for face in checked_faces(faces):
        # Pillow walks the whole of a line, also far outside the image.
        if np.abs(face.box).max() <= _OUT_OF_SIGHT * max(drawing.size):
            for draw_layer in *layers, _draw_id:
                draw_layer(pen, face, float(box_sides(face.box)))
    return drawing


def _draw_points(pen: ImageDraw.ImageDraw, face: Face, side: float) -> None:
    seen, radius = face.visibility >= 0.5, _dot_radius(side)
    points = [(x, y) for x, y in face.points.round().tolist()]
    for start, end in face.scheme.edges:
        if seen[start] and seen[end]:
            pen.line([points[start], points[end]], EDGE, max(round(radius / 3), 1))

    centre, axes = face.points.mean(axis=0), (face.pose.rotation * (1, 1, -1)).T
    for axis, colour in zip(axes, AXES, strict=True):
        pen.line([*centre, *(centre + _AXIS_LENGTH * side * axis[:2])], colour, radius)
    for point in seen.argsort():  # visible points on top
        pen.circle(points[point], radius, VISIBLE if seen[point] else HIDDEN)


def _draw_mesh(pen: ImageDraw.ImageDraw, face: Face, side: float) -> None:
    from pifa.face_mesh.topology import MESH, facing

    is_seen = (face.mesh_visibility[MESH.triangles] > _FAINTEST).all(axis=1)
    triangles = MESH.triangles[is_seen & (facing(face.mesh, MESH.triangles) > 0)]
    for corners in face.mesh[triangles, :2].round().reshape(-1, 6).tolist():
        pen.line(corners + corners[:2], WIRE, max(_dot_radius(side) // 5, 1))


def _draw_gaze(pen: ImageDraw.ImageDraw, face: Face, side: float) -> None:
    if face.irises is None or face.gaze is None:
        return
    for iris in face.irises[face.mesh_visibility[IRIS_CENTRES] >= 0.5]:
        end = iris + _AXIS_LENGTH * side * face.gaze.direction[:2]
        pen.line([*iris.round(), *end], GAZE, _dot_radius(side))
        pen.circle(iris.round().tolist(), _dot_radius(side), GAZE)


def _draw_id(pen: ImageDraw.ImageDraw, face: Face, side: float) -> None:
    if face.id is not None:
        left, top, _, _ = face.box.tolist()
        font = _font(round(np.clip(_FONT_SIZE * side, 10, 200)))
        pen.text((left, top), str(face.id), EDGE, font, "lb", stroke_width=1, stroke_fill=0)


def _dot_radius(side: float) -> int:
    return max(round(_DOT_RADIUS * side), 1)


_LAYERS = Named(points=_draw_points, mesh=_draw_mesh, gaze=_draw_gaze)


def draw_comparison(
    rgb: Pixels, points: Floats, visibility: Floats, truth: Floats, size: int = 360
) -> Image.Image:
    """A close-up of (N,2) points, each with a line to its true place, which may be NaN."""
    known = np.isfinite(truth[:, 0])
    box = tight_boxes(np.concatenate([points, truth[known]]))
    window = make_windows(box_centres(box)[None], _CLOSE_UP_SIDE * box_sides(box)[None] + 1)
    picture = Picture.of(rgb)
    image = Image.fromarray(sample(picture.pixels, picture.bgr, window, size)[0])
    pen = ImageDraw.Draw(image)
    found, wanted = (
        size * (into_windows(xy[None], window)[0] + 0.5) - 0.5 for xy in (points, truth)
    )
    for line in np.hstack([found, wanted])[known].tolist():
        pen.line(line, EDGE)
    for point, seen in zip(found.tolist(), visibility >= 0.5, strict=True):
        pen.circle(point, 2 if len(points) > _MANY_POINTS else 4, VISIBLE if seen else HIDDEN)
    return image
