"""Measure the centre of `geometry.gaze.EYEBALL` for the present `open`, and print it.

The avatars' eyes turn by known angles. London's people look into the camera from the front, and
straight ahead otherwise.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from pifa import Aligner, Face
from pifa.arrays import Floats
from pifa.geometry.gaze import EYEBALL, Eyeball, turn_of_eyes
from pifa.geometry.head import Head
from recipes.data.avatars import AHEAD, avatar_paths, looks, read_avatar
from recipes.data.datasets import london_photos

_LOOKS = 60  # of each avatar
_OUTLIER = 0.1  # radians, from which a miss counts less than by its square
_FRONTAL, _MAX_YAW = 15, 60  # degrees


def known_gazes(data: Path, aligner: Aligner) -> list[tuple[Face, Floats]]:
    """Faces, each with its true `Gaze.direction`."""
    rng, known = np.random.default_rng(0), []
    for path in avatar_paths(data, "F"):
        for look in looks(read_avatar(path), _LOOKS, rng):
            known += [(face, look.direction) for face in aligner(look.photo)[:1]]
    for photo in london_photos(data / "london/images.zip"):
        face, *_ = aligner(photo)
        if abs(face.pose.yaw) < _FRONTAL:
            known.append((face, AHEAD))
        elif abs(face.pose.yaw) < _MAX_YAW:
            level = face.pose.rotation @ AHEAD * (1, 0, 1)
            known.append((face, level / np.linalg.norm(level)))
    return [(face, direction) for face, direction in known if face.irises is not None]


def fit_eyeball(known: list[tuple[Face, Floats]]) -> Eyeball:
    heads = [Head.of(f.shape, f.points_3d, f.contour_points, f.pose.rotation) for f, _ in known]

    def with_centre(centre: Floats) -> Eyeball:
        down, back = centre.tolist()
        return EYEBALL._replace(down=down, back=back)

    def misses(centre: Floats) -> Floats:
        eyeball, ways = with_centre(centre), []
        for head, (face, true) in zip(heads, known, strict=True):
            ways.append(
                head.rotation @ turn_of_eyes(face.irises, face.visibility, eyeball, *head) - true
            )
        return np.concatenate(ways)

    start = EYEBALL.down, EYEBALL.back
    return with_centre(least_squares(misses, start, loss="soft_l1", f_scale=_OUTLIER).x.round(1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
    print(fit_eyeball(known_gazes(parser.parse_args().data, Aligner("open"))))
