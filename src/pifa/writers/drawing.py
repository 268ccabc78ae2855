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
_font = cache(ImageFont.load_default)


def draw(image: ImageSource, faces: Face | Iterable[Face]) -> Image.Image:
    """A copy with visible points green, hidden ones red, the pose's axes, and any `id`.

    An array must be RGB.
    """
    drawing = Image.fromarray(read_image(image).rgb)
    pen = ImageDraw.Draw(drawing)
    for face in [faces] if isinstance(faces, Face) else faces:
        if np.abs(face.box).max() > _OUT_OF_SIGHT * max(drawing.size):
            continue  # Pillow walks the whole of a line, also far outside the image
        side = float(box_sides(face.box))
        radius, seen = max(side / 110, 0.8), face.visibility >= 0.5
        points = [(x, y) for x, y in face.points.round().tolist()]
        for a, b in face.scheme.edges:
            if seen[a] and seen[b]:
                pen.line([points[a], points[b]], EDGE, round(max(radius / 3, 1)))
        centre = face.points.mean(axis=0)
        for axis, colour in zip((face.pose.rotation * (1, 1, -1)).T, AXES, strict=True):
            pen.line([*centre, *(centre + 0.45 * side * axis[:2])], colour, round(radius))
        for i in seen.argsort():  # visible points on top
            pen.circle(points[i], round(radius), VISIBLE if seen[i] else HIDDEN)
        if face.id is not None:
            font = _font(round(np.clip(side / 6, 10, 200)))
            pen.text(
                face.box[:2].tolist(), str(face.id), EDGE, font, "lb", stroke_width=1, stroke_fill=0
            )
    return drawing


def draw_comparison(
    rgb: Pixels, points: Floats, visibility: Floats, truth: Floats, size: int = 360
) -> Image.Image:
    """A close-up of (N,2) points, each with a line to its true place, which may be NaN."""
    known = np.isfinite(truth[:, 0])
    box = tight_boxes(np.concatenate([points, truth[known]]))
    window = make_windows(box_centres(box)[None], 1.4 * box_sides(box)[None] + 1)
    image = Image.fromarray(sample(*Picture.of(rgb), window, size)[0])
    pen = ImageDraw.Draw(image)
    found, wanted = (
        size * (into_windows(own[None], window)[0] + 0.5) - 0.5 for own in (points, truth)
    )
    for line in np.hstack([found, wanted])[known].tolist():
        pen.line(line, EDGE)
    for point, seen in zip(found.tolist(), visibility >= 0.5, strict=True):
        pen.circle(point, 2 if len(points) > 30 else 4, VISIBLE if seen else HIDDEN)
    return image
