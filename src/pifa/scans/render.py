"""A lit, orthographic view of a mesh. It needs no display and no GPU."""

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.geometry.mesh import Mesh
from pifa.imaging.raster import rasterize

BACKGROUND = 128
_LIGHT = np.array([0.0, -0.4, -0.92])  # from the camera, and a little above it
_AMBIENT = 0.6  # most scans' textures have their light baked in, so little shading is added


def render(mesh: Mesh, camera: Floats, size: int) -> tuple[Pixels, Floats]:
    """(size,size,3) RGB, and (size,size) depths that are infinite where there is no surface.

    `camera` (3,4) takes a vertex to its x and y in pixels, and its depth in the same unit.
    """
    image = np.full((size, size, 3), BACKGROUND, np.uint8)
    depths, turn = np.full((size, size), np.inf), camera[:, :3] / np.linalg.norm(camera[0, :3])
    seen = mesh.vertices @ camera[:, :3].T + camera[:, 3]
    # A mesh's triangles may be wound either way, so both sides are lit alike.
    light = _AMBIENT + (1 - _AMBIENT) * np.abs(mesh.normals @ (_LIGHT @ turn))
    for part in mesh.parts:
        rasterize(seen, light, part.triangles, part.paint, part.texture, image, depths)
    return image, depths
