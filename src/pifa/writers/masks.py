"""A region of a face, as pixels."""

import numpy as np

from pifa.arrays import Flags
from pifa.camera import checked_size
from pifa.errors import OptionError
from pifa.face import Face
from pifa.face_mesh.parts import SKIN_VERTICES
from pifa.face_mesh.topology import CLOSED_TRIANGLES, COVERS, facing
from pifa.imaging.raster import nearest_surface


def mask(face: Face, size: tuple[int, int], region: str = "face") -> Flags:
    """The pixels that show a region of a face.

    What the head itself hides is left out, as the far eye is at a profile. What a hand or hair
    covers is not.

    Args:
        face: The face.
        size: Its image's width and height.
        region: A name in `MESH.regions`. "face" is all of the mesh, "skin" is that without the
            eyes, brows, lips and mouth, and "mouth" is the opening between the lips.

    Returns:
        A (height,width) array of bools.

    Raises:
        OptionError: The region is unknown, or the size is none.
    """
    if not isinstance(face, Face):
        raise OptionError(f"a mask is of one pifa.Face, not of a {type(face).__name__}")
    cover, (width, height) = COVERS[str(region)], checked_size(size)
    skin, pixels = face.mesh[:SKIN_VERTICES], np.zeros((height, width), bool)

    # Only the region's box is drawn, which may be a small part of the image.
    corners = skin[CLOSED_TRIANGLES[cover].ravel(), :2]
    bounds = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0)) + 1
    (left, top), (right, bottom) = np.clip(bounds, 0, (width, height)).astype(int)
    shown = cover & (facing(skin, CLOSED_TRIANGLES) > 0)
    pixels[top:bottom, left:right], _ = nearest_surface(
        skin - (left, top, 0), CLOSED_TRIANGLES, shown, (right - left, bottom - top)
    )
    return pixels
