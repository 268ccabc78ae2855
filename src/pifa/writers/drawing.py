"""Faces drawn on their photo."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pifa.arrays import Floats, Pixels
from pifa.face import Face
from pifa.geometry.windows import box_centres, box_sides, into_windows, make_windows, tight_boxes
from pifa.imaging.picture import Picture
from pifa.imaging.sampling import sample
from pifa.readers.images import ImageSource, read_image

VISIBLE, HIDDEN, EDGE = (0, 255, 0), (255, 0, 0), (235, 235, 235)
# The head's axes, in colours that no point has: to its left, down, and out of its face.
AXES = ((255, 0, 255), (255, 220, 0), (0, 150, 255))
_OUT_OF_SIGHT = 20  # sides of the image
# As shares of the face's side.
_DOT_RADIUS, _AXIS_LENGTH, _FONT_SIZE, _CLOSE_UP_SIDE = 1 / 110, 0.45, 1 / 6, 1.4
_MANY_POINTS = 30  # from which a close-up's dots are small, so that they do not touch
_font = cache(ImageFont.load_default)


def draw(image: ImageSource, faces: Face | Iterable[Face]) -> Image.Image:
    """Draw faces on a copy of their photo.

    Visible points are green and hidden ones red. The pose's axes and any `id` are shown too.

    Args:
        image: the photo, in any form that an `Aligner` takes. An array must be RGB.
        faces: what was found in it.
    """
    drawing = Image.fromarray(read_image(image).rgb)
    pen = ImageDraw.Draw(drawing)
    for face in [faces] if isinstance(faces, Face) else faces:
        # Pillow walks the whole of a line, also far outside the image.
        if np.abs(face.box).max() <= _OUT_OF_SIGHT * max(drawing.size):
            _draw_face(pen, face)
    return drawing


def _draw_face(pen: ImageDraw.ImageDraw, face: Face) -> None:
    side, seen = float(box_sides(face.box)), face.visibility >= 0.5
    radius = max(round(_DOT_RADIUS * side), 1)
    points = [(x, y) for x, y in face.points.round().tolist()]
    for start, end in face.scheme.edges:
        if seen[start] and seen[end]:
            pen.line([points[start], points[end]], EDGE, max(round(radius / 3), 1))

    centre, axes = face.points.mean(axis=0), (face.pose.rotation * (1, 1, -1)).T
    for axis, colour in zip(axes, AXES, strict=True):
        pen.line([*centre, *(centre + _AXIS_LENGTH * side * axis[:2])], colour, radius)
    for point in seen.argsort():  # visible points on top
        pen.circle(points[point], radius, VISIBLE if seen[point] else HIDDEN)
    if face.id is not None:
        left, top, _, _ = face.box.tolist()
        font = _font(round(np.clip(_FONT_SIZE * side, 10, 200)))
        pen.text((left, top), str(face.id), EDGE, font, "lb", stroke_width=1, stroke_fill=0)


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
