"""Boxes, and the square windows through which a network sees the image.

A window is (x, y, a, b): its centre, and the vector (a, b) along its top edge. Its
coordinates run from -0.5 to 0.5, and (u, v) lies at (x + a u - b v, y + b u + a v) in the image.
"""

import math

import numpy as np

from pifa.arrays import Flags, Floats
from pifa.compiled import kernel
from pifa.geometry.pose import direction
from pifa.geometry.shape_model import built_in_part

# Detectors' boxes differ from the landmarks' box, as most take in the forehead. In sides of the
# face: how far their centre may be off, their usual side, and how far their side may be from that.
_BOX_OFFSET, _BOX_SIDE, _BOX_SIDE_RANGE = 0.4, 1.25, 0.6
# No useful crop is outside these limits, and a damaged model's could take all the memory.
_MIN_SIZE, _MAX_SIZE = 8, 512
_MIN_ZOOM, _MAX_ZOOM = 0.1, 10


def check_crop(size: int, zoom: float) -> None:
    if not (_MIN_SIZE <= size <= _MAX_SIZE and _MIN_ZOOM <= zoom <= _MAX_ZOOM):
        raise ValueError(f"a crop's size, {size}, or zoom, {zoom}, is out of range")


def tight_boxes(points: Floats) -> Floats:
    """(...,4) boxes x0, y0, x1, y1 round (...,N,2) points."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def face_boxes(points: Floats) -> Floats:
    """(...,4) boxes round the faces of (...,T,2) tracked points, whatever their scheme."""
    return tight_boxes(built_in_part(points))


def box_centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:4]) / 2


def box_sides(boxes: Floats) -> Floats:
    """The longer side of each box."""
    return np.asarray((boxes[..., 2:4] - boxes[..., :2]).max(axis=-1))


def near_boxes(boxes: Floats, faces: Floats) -> Flags:
    """Whether each box could be a detector's for its face, and not, say, the whole person's."""
    sides, apart = box_sides(faces), np.abs(box_centres(boxes) - box_centres(faces)).max(axis=-1)
    is_as_large = np.abs(box_sides(boxes) - _BOX_SIDE * sides) < _BOX_SIDE_RANGE * sides
    return np.asarray((apart < _BOX_OFFSET * sides) & is_as_large)


def square_boxes(centres: Floats, sides: Floats) -> Floats:
    half = sides[..., None] / 2
    return np.concatenate([centres - half, centres + half], axis=-1)


def make_windows(centres: Floats, sides: Floats, rolls: Floats | float = 0.0) -> Floats:
    """(n,4) windows from (n,2) centres, (n,) sides and clockwise angles in degrees."""
    turn = np.radians(rolls)
    return np.column_stack([centres, sides * np.cos(turn), sides * np.sin(turn)])


def window_axes(windows: Floats) -> Floats:
    """(n,2,2) matrices that take a direction in the image to each window's coordinates."""
    a, b = windows[:, 2], windows[:, 3]
    return np.stack([a, b, -b, a], axis=1).reshape(-1, 2, 2) / (a * a + b * b)[:, None, None]


def into_windows(points: Floats, windows: Floats) -> Floats:
    """(n,N,2) image points in the coordinates of (n,4) windows."""
    return (points - windows[:, None, :2]) @ window_axes(windows).transpose(0, 2, 1)


@kernel
def extent(points: Floats, cos: float, sin: float) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of (N,2) points, in axes turned by an angle's cosine and sine."""
    left = top = math.inf
    right = bottom = -math.inf
    for i in range(len(points)):
        u = cos * points[i, 0] + sin * points[i, 1]
        v = cos * points[i, 1] - sin * points[i, 0]
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    return left, top, right, bottom


@kernel
def windows_round(points: Floats, rolls: Floats, zoom: float) -> Floats:
    """(n,4) windows at these angles, `zoom` times the faces of (n,T,2) tracked points."""
    windows = np.empty((len(points), 4))
    for face in range(len(points)):
        cos, sin = direction(rolls[face])
        left, top, right, bottom = extent(built_in_part(points[face]), cos, sin)
        u, v, side = (left + right) / 2, (top + bottom) / 2, zoom * max(right - left, bottom - top)
        windows[face, 0], windows[face, 1] = cos * u - sin * v, sin * u + cos * v
        windows[face, 2], windows[face, 3] = cos * side, sin * side
    return windows
