"""Things pasted over a crop. Their outlines are exact labels of what is covered.

Lengths are in sides of the crop, whose coordinates run from -0.5 to 0.5. Pairs of numbers are the
ranges that values are drawn from. All were set by eye, to look like what covers faces in photos.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Pixels
from pifa.geometry.scheme import built_in_indices
from pifa.geometry.shape_model import built_in_part
from pifa.training.data.augment import FULL_TURN, random_patch
from pifa.training.data.blobs import Blob

_CHANCES = {"object": 0.45, "bar": 0.12, "hand": 0.25, "mask": 0.18}
_CENTRES, _HALF_SIZES = (-0.4, 0.4), (0.05, 0.27)
_BAR_HALF_LENGTHS, _BAR_HALF_WIDTHS = (0.25, 0.7), (0.02, 0.06)
_HARD_EDGE, _SOFT_EDGE = 0.1, 0.3

_HAND_BRIGHTNESS, _HAND_CONTRAST = (0.8, 1.2), 0.25  # beside the face's skin
_FINGER_HALF_LENGTHS, _FINGER_HALF_WIDTHS = (0.17, 0.26), (0.04, 0.06)
_FINGER_SPACING = 2.1  # in half widths, which leaves a thin gap
_HAND_TURN, _FINGER_TURN = 0.6, 0.12  # standard deviations in radians
_PALM_BEHIND, _PALM_HALF_LENGTH = 0.4, 0.25
_SHADOW_WIDTH, _SHADOW_EDGE = 0.012, 0.5

_MASK_POINTS = list(built_in_indices("nose_bridge_3 chin right_jaw_3 left_jaw_3"))
_USUAL_MASK_POINTS = np.array([(0, 0), (0, 0.36), (-0.28, 0.05), (0.28, 0.05)])
_MASK_TOPS, _MASK_BELOW_CHIN = (-0.03, 0.14), 0.03  # the first lets some slip off the nose
_MASK_WIDTHS = 0.85, 1.1  # as a share of the face's
_MASK_COLOURS = np.array([(235, 235, 240), (160, 200, 230), (25, 25, 32), (110, 110, 110)])
_MASK_LOG_BRIGHTNESS, _MASK_LOG_TINT = (-0.1, 0.2), (0, 0.08)  # means and standard deviations
_MASK_CONTRASTS = 0.1, 0.7


class _Occluder(NamedTuple):
    texture: Pixels
    """Of the crop's size."""
    blobs: list[Blob]
    is_skin: bool = False


def cover(
    crop: Pixels, points: Floats | None, textures: list[Pixels], rng: np.random.Generator
) -> Flags:
    """Paste an object, a bar, a hand or a mask over the crop.

    Args:
        crop: A square image, which is changed in place.
        points: The (T,2) tracked points in the crop's coordinates, if they are known.
        textures: Images to cut the occluder from.
        rng: The source of all that is random.

    Returns:
        (T,): which points the occluder hides. It is empty without `points`.
    """
    occluder = _random_occluder(crop, points, textures, rng)
    for blob in occluder.blobs:
        if occluder.is_skin:  # Only its shadow sets skin apart from skin.
            blob.grown(_SHADOW_WIDTH).paste(crop, occluder.texture // 2, _SHADOW_EDGE)
        blob.paste(crop, occluder.texture, _SOFT_EDGE if occluder.is_skin else _HARD_EDGE)
    if points is None:
        return np.zeros(0, bool)
    return np.asarray(np.any([blob.holds(points) for blob in occluder.blobs], axis=0))


def _random_occluder(
    crop: Pixels, points: Floats | None, textures: list[Pixels], rng: np.random.Generator
) -> _Occluder:
    kind = rng.choice(list(_CHANCES), p=list(_CHANCES.values()))
    (x, y), (half_width, half_height) = rng.uniform(*_CENTRES, 2), rng.uniform(*_HALF_SIZES, 2)
    angle = rng.uniform(0, FULL_TURN)
    texture = random_patch(textures, len(crop), rng)
    if kind == "hand":
        colour = _skin_colour(crop) * rng.uniform(*_HAND_BRIGHTNESS)
        return _Occluder(_tinted(texture, colour, _HAND_CONTRAST), _hand(x, y, rng), is_skin=True)
    if kind == "mask":
        colour = _MASK_COLOURS[rng.integers(len(_MASK_COLOURS))]
        colour = colour * np.exp(rng.normal(*_MASK_LOG_BRIGHTNESS) + rng.normal(*_MASK_LOG_TINT, 3))
        return _Occluder(
            _tinted(texture, colour, rng.uniform(*_MASK_CONTRASTS)), _mask(points, rng)
        )
    if kind == "bar":
        half_width, half_height = rng.uniform(*_BAR_HALF_LENGTHS), rng.uniform(*_BAR_HALF_WIDTHS)
    return _Occluder(texture, [Blob(x, y, half_width, half_height, angle)])


def _skin_colour(crop: Pixels) -> Floats:
    """The median of a sparse sample from the middle of the crop, where the cheeks are."""
    size = len(crop)
    cheeks = crop[size * 2 // 5 : size * 3 // 5 : 2, size // 4 : -size // 4 : 4]
    return np.asarray(np.median(cheeks, axis=(0, 1)))


def _tinted(patch: Pixels, colour: Floats, contrast: float) -> Pixels:
    """The patch's pattern in one colour. At a contrast of 1, a hundred grey levels double it."""
    green = patch[..., 1:2].astype(np.float32)
    shading = 1 + contrast * (green - green.mean()) / 100
    return np.asarray((colour * shading).clip(0, 255), np.uint8)


def _hand(x: float, y: float, rng: np.random.Generator) -> list[Blob]:
    """One to four fingers at (x, y) that reach in from the edge, and the hand behind them."""
    angle = np.arctan2(y, x) + rng.normal(0, _HAND_TURN)
    outwards, sideways = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    half_width, fingers = rng.uniform(*_FINGER_HALF_WIDTHS), rng.integers(1, 5)
    blobs = []
    for finger in range(fingers):
        finger_x, finger_y = (x, y) + _FINGER_SPACING * half_width * (
            finger - fingers / 2
        ) * sideways
        half_length, turn = rng.uniform(*_FINGER_HALF_LENGTHS), rng.normal(0, _FINGER_TURN)
        blobs.append(Blob(finger_x, finger_y, half_length, half_width, angle + turn))
    palm_x, palm_y = (x, y) + _PALM_BEHIND * outwards
    return [*blobs, Blob(palm_x, palm_y, _PALM_HALF_LENGTH, 4 * half_width, angle)]


def _mask(tracked: Floats | None, rng: np.random.Generator) -> list[Blob]:
    """A cloth from cheek to cheek and to below the chin, and its peak on the nose."""
    points = _USUAL_MASK_POINTS if tracked is None else built_in_part(tracked)[_MASK_POINTS]
    (nose_x, nose_y), (_, chin_y) = points[:2]
    top, bottom = nose_y + rng.uniform(*_MASK_TOPS), chin_y + _MASK_BELOW_CHIN
    left, right = points[:, 0].min(), points[:, 0].max()
    # The margins keep some cloth on a face that is seen from the side or from above.
    cloth = Blob(
        x=(left + right) / 2,
        y=(top + bottom) / 2,
        half_width=(right - left) / 2 * rng.uniform(*_MASK_WIDTHS) + 0.02,
        half_height=abs(bottom - top) / 2 + 0.01,
    )
    peak = Blob(x=nose_x, y=top + 0.1, half_width=0.16, half_height=0.16, angle=np.pi / 4)
    return [cloth, peak]
