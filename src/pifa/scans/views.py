"""Renders of a head from known sides, and what their depths say of the surface.

A camera is a (3,4) matrix that takes a 3D point to its x, its y and its depth, all in pixels. A
head frame is a (4,4) matrix that takes a mesh to the shape model's upright millimetres.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.mesh import Mesh
from pifa.geometry.pose import rotation_from_angles
from pifa.geometry.windows import tight_boxes
from pifa.scans.render import render

SIZE, PIXELS_PER_MM = 256, 1.0
"""Of a view of the head."""


class View(NamedTuple):
    """How the head is turned in a render, in degrees."""

    yaw: float
    pitch: float


VIEWS = [View(yaw, pitch) for yaw in range(-60, 61, 15) for pitch in (-15, 0, 15)]


def view_camera(head: Floats, yaw: float, pitch: float) -> Floats:
    """The camera that shows the face of a mesh with this head frame, in the render's middle."""
    turn = PIXELS_PER_MM * rotation_from_angles(float(yaw), float(pitch), 0.0)
    return np.asarray(np.column_stack([turn, ((SIZE - 1) / 2, (SIZE - 1) / 2, 0)]) @ head)


def transformed(points: Floats, matrices: Floats) -> Floats:
    """(N,3) points through a camera or a head frame, or (V,N,3) through V of them."""
    return np.asarray(points @ matrices[..., :3, :3].mT + matrices[..., None, :3, 3])


def in_view(points: Floats, yaw: float, pitch: float) -> Floats:
    """(N,2): the pixels at which a view shows (N,3) points of the upright head."""
    return transformed(points, view_camera(np.eye(4), yaw, pitch))[:, :2]


def view_box(points: Floats, yaw: float, pitch: float) -> Floats:
    """The box round (N,3) points of the upright head, in a view."""
    return tight_boxes(in_view(points, yaw, pitch))


class Renders(NamedTuple):
    """A head in each of the V `VIEWS`. Lengths are in pixels, unless a name says otherwise."""

    cameras: Floats
    """(V,3,4), from the upright head."""
    images: list[Pixels]
    depths: Floats
    """(V,SIZE,SIZE), infinite where there is no surface."""

    @property
    def rotations(self) -> Floats:
        """(V,3,3)"""
        return self.cameras[..., :3] / PIXELS_PER_MM

    def depths_at(self, pixels: Floats) -> Floats:
        """(V,N): the surface's depth at (V,N,2) places. NaN off the surface."""
        nearest = np.rint(np.nan_to_num(pixels)).astype(int).clip(0, SIZE - 1)
        columns, rows = np.moveaxis(nearest, -1, 0)
        depths = self.depths[np.arange(len(self.depths))[:, None], rows, columns]
        return np.where(np.isfinite(depths) & np.isfinite(pixels[..., 0]), depths, np.nan)

    def depth_gradients(self, pixels: Floats, over_mm: float) -> Floats:
        """(2,V,N,2): the forward and the backward differences of the depth, along x and y."""
        distance, here = over_mm * PIXELS_PER_MM, self.depths_at(pixels)
        steps = distance * np.eye(2)
        forward = np.dstack([self.depths_at(pixels + step) - here for step in steps])
        backward = np.dstack([here - self.depths_at(pixels - step) for step in steps])
        return np.array([forward, backward]) / distance

    def clearances_mm(self, points: Floats, within_mm: float) -> Floats:
        """(V,N): how far behind (N,3) points each view shows the nearest surface close round them.

        It is negative for a point that is hidden, and NaN if there is no surface.
        """
        seen = transformed(points, self.cameras)
        steps = within_mm * PIXELS_PER_MM * np.array(list(product((-1, 0, 1), repeat=2)))
        nearest = np.fmin.reduce([self.depths_at(seen[..., :2] + step) for step in steps])
        return np.asarray((nearest - seen[..., 2]) / PIXELS_PER_MM)

    def distances_mm(self, points: Floats, step_mm: float) -> Floats:
        """(N,): from (N,3) points to the nearest surface that any view shows within two steps."""
        seen = transformed(points, self.cameras)
        steps = step_mm * PIXELS_PER_MM * np.array(list(product(range(-2, 3), repeat=2)))
        distances = [
            np.hypot(self.depths_at(seen[..., :2] + step) - seen[..., 2], np.hypot(*step))
            for step in steps
        ]
        return np.asarray(np.nan_to_num(distances, nan=np.inf).min(axis=(0, 1)) / PIXELS_PER_MM)


def render_views(mesh: Mesh, head: Floats) -> Renders:
    """Render all the `VIEWS` of a mesh with this head frame."""
    cameras, images, depths = [], [], []
    for view in VIEWS:
        image, view_depths = render(mesh, view_camera(head, view.yaw, view.pitch), SIZE)
        cameras.append(view_camera(np.eye(4), view.yaw, view.pitch))
        images.append(image)
        depths.append(view_depths)
    return Renders(np.array(cameras), images, np.array(depths))
