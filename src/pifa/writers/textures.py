"""A face's photo, unwrapped into the layout of `MESH.uv`."""

import numpy as np
from PIL import Image

from pifa.arrays import Floats, Pixels
from pifa.face import Face
from pifa.face_mesh.parts import SKIN_VERTICES
from pifa.face_mesh.stored import stored_mesh
from pifa.face_mesh.topology import CLOSED_TRIANGLES, MESH
from pifa.geometry.mesh import vertex_normals
from pifa.geometry.windows import box_centres, box_sides, into_windows, make_windows, tight_boxes
from pifa.imaging.picture import Picture
from pifa.imaging.raster import rasterize
from pifa.imaging.sampling import sample

_SIDES = 256, 2048  # the least and the most pixels along a texture's side
_TEXELS_PER_PIXEL = 1.5  # the layout has less room for the face's middle than the photo has
_INSET = 3.0  # mm. Skin that is seen edge-on is sampled so far in, or it would take the backdrop
# A place takes its twin's colour where it is seen less clearly than that, by these factors: wholly
# below the first, and not at all above the second.
_BORROWED_BELOW, _LEAST_CLARITY = (0.35, 0.6), 0.05
# The shares that are borrowed change slowly, so a small map of them is enough. It is drawn a little
# larger than the layout, to reach all of the texture's rim.
_SHARES_SIDE, _SHARES_ZOOM = 128, 1.025
_OPAQUE = 255


def texture_of(face: Face, picture: Picture) -> Image.Image:
    """What the photo does not show is taken from the face's other side."""
    skin = face.mesh[:SKIN_VERTICES]
    box = tight_boxes(skin[:, :2])[None]
    side = int(np.clip(2 ** np.ceil(np.log2(_TEXELS_PER_PIXEL * box_sides(box)[0])), *_SIDES))
    # Sampling first low-passes a face that is larger than its texture.
    window = make_windows(box_centres(box), box_sides(box))
    crop = sample(picture.pixels, picture.bgr, window, side)[0]
    normals = vertex_normals(skin, CLOSED_TRIANGLES)
    inset = _INSET * face.pixels_per_mm * normals[:, :2] * (1 - np.abs(normals[:, 2:])) ** 2
    # The sampler repeats a texture, so a place exactly on its far edge would be on the near one.
    in_crop = into_windows((skin[:, :2] - inset)[None], window)[0].clip(-0.499, 0.499) + 0.5
    opaque = np.array(Image.fromarray(crop).convert("RGBA"))
    # A viewer blends in what lies just beyond the layout's edge, so that has the skin's colour.
    columns, rows = (side * in_crop).astype(int).T
    texture = _unwrapped(in_crop, opaque, background=np.median(crop[rows, columns], axis=0))

    clarity = np.abs(normals[:, 2]) * face.mesh_visibility[:SKIN_VERTICES] + _LEAST_CLARITY
    borrowed = np.interp(clarity / clarity[stored_mesh().twins], _BORROWED_BELOW, (_OPAQUE, 0))
    if not borrowed.any():
        return texture
    blank = np.zeros((_SHARES_SIDE, _SHARES_SIDE, 4), np.uint8)
    greys = borrowed[:, None].repeat(3, axis=1)
    shares = _unwrapped(greys, blank, background=np.zeros(3), zoom=_SHARES_ZOOM).getchannel(0)

    # The layout is symmetric, so its mirror image has each place's twin.
    mirrored = texture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    texture.paste(mirrored, mask=shares.resize(texture.size, Image.Resampling.BILINEAR))
    return texture


def _unwrapped(paint: Floats, texture: Pixels, background: Floats, zoom: float = 1) -> Image.Image:
    """An image of the texture's size, from each vertex's place in that, or from its colour."""
    side = len(texture)
    image = np.tile(background.astype(np.uint8), (side, side, 1))
    places = side * (0.5 + zoom * (MESH.uv - 0.5)) - 0.5
    seen, light = np.pad(places, [(0, 0), (0, 1)]), np.ones(SKIN_VERTICES)
    corners, depths = paint.astype(np.float32)[CLOSED_TRIANGLES], np.full((side, side), np.inf)
    rasterize(seen, light, CLOSED_TRIANGLES, corners, texture, image, depths)
    return Image.fromarray(image)
