"""Things pasted over a crop. Their outlines are exact labels of what is covered."""

import numpy as np

from pifa.arrays import Flags, Floats, Pixels
from pifa.geometry.scheme import built_in_indices
from pifa.geometry.shape_model import built_in_part
from pifa.training.data import augment

# The points that a mask is laid over: the nose, the chin and the two cheeks.
_UNDER_MASK = list(built_in_indices("nose_bridge_3 chin *_jaw_3"))
_USUAL = np.array([(0, 0), (0, 0.36), (-0.28, 0.05), (0.28, 0.05)])  # where they are in a portrait
_CLOTHS = np.array([(235, 235, 240), (160, 200, 230), (25, 25, 32), (110, 110, 110)])


def cover(
    crop: Pixels, points: Floats | None, textures: list[Pixels], rng: np.random.Generator
) -> Flags:
    """Paste an object, a bar, a hand or a mask, and tell which points it hides.

    `points` are the (T,2) tracked ones in the window's coordinates, if they are known.
    """
    size, kind = len(crop), rng.choice(4, p=[0.45, 0.12, 0.25, 0.18])
    place = np.r_[rng.uniform(-0.4, 0.4, 2), rng.uniform(0.05, 0.27, 2), rng.uniform(0, 6.3)]
    patch, blobs = augment.random_patch(textures, size, rng), [place]
    if kind == 1:
        place[2:4] = rng.uniform(0.25, 0.7), rng.uniform(0.02, 0.06)
    elif kind == 2:
        skin = np.median(
            crop[size * 2 // 5 : size * 3 // 5 : 2, size // 4 : -size // 4 : 4], (0, 1)
        )
        patch, blobs = _tinted(patch, skin * rng.uniform(0.8, 1.2), 0.25), _hand(place, rng)
    elif kind == 3:
        cloth = _CLOTHS[rng.integers(len(_CLOTHS))] * np.exp(
            rng.normal(-0.1, 0.2) + rng.normal(0, 0.08, 3)
        )
        patch, blobs = _tinted(patch, cloth, rng.uniform(0.1, 0.7)), _mask(points, rng)
    for blob in blobs:
        if kind == 2:  # only its shadow sets skin apart from skin
            augment.paste(crop, patch // 2, 0, 0, blob + (0, 0, 0.012, 0.012, 0), 0.5)
        augment.paste(crop, patch, 0, 0, blob, 0.3 if kind == 2 else 0.1)
    if points is None:
        return np.zeros(0, bool)
    return np.asarray(np.any([augment.inside_blob(points, blob) for blob in blobs], axis=0))


def _tinted(patch: Pixels, colour: Floats, contrast: float) -> Pixels:
    pattern = patch[..., 1:2].astype(np.float32)
    return np.asarray(
        (colour * (1 + contrast * (pattern - pattern.mean()) / 100)).clip(0, 255), np.uint8
    )


def _hand(place: Floats, rng: np.random.Generator) -> list[Floats]:
    """Fingers that reach into the crop, and then the back of the hand."""
    turn = np.arctan2(place[1], place[0]) + rng.normal(0, 0.6)
    along, width = np.array([np.cos(turn), np.sin(turn)]), rng.uniform(0.04, 0.06)
    across, fingers = along[::-1] * (-1, 1), rng.integers(1, 5)
    centres = place[:2] + np.outer(2.1 * width * (np.arange(fingers) - fingers / 2), across)
    blobs = [
        np.r_[centre, rng.uniform(0.17, 0.26), width, turn + rng.normal(0, 0.12)]
        for centre in centres
    ]
    return [*blobs, np.r_[place[:2] + 0.4 * along, 0.25, 4 * width, turn]]


def _mask(tracked: Floats | None, rng: np.random.Generator) -> list[Floats]:
    """From cheek to cheek and below the chin, with a peak on the nose."""
    nose, chin, *cheeks = _USUAL if tracked is None else built_in_part(tracked)[_UNDER_MASK]
    top, bottom = nose[1] + rng.uniform(-0.03, 0.14), chin[1] + 0.03
    across = [nose[0], chin[0], *(cheek[0] for cheek in cheeks)]
    centre, wide = (min(across) + max(across)) / 2, np.ptp(across) / 2 * rng.uniform(0.85, 1.1)
    body = np.array([centre, (top + bottom) / 2, wide + 0.02, abs(bottom - top) / 2 + 0.01, 0])
    return [body, np.array([nose[0], top + 0.1, 0.16, 0.16, np.pi / 4])]
