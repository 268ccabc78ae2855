"""Measure `geometry.gaze.EYEBALL` for the present `open`, and print it.

The avatars' eyes turn by known angles, which gives the radius. London's people look into the camera
from the front, and straight ahead otherwise, which places the centre in real heads.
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

    def misses(values: Floats) -> Floats:
        found = (
            head.rotation @ turn_of_eyes(face.irises, face.visibility, Eyeball(*values), *head)
            - true
            for head, (face, true) in zip(heads, known, strict=True)
        )
        return np.concatenate(list(found))

    return Eyeball(*least_squares(misses, EYEBALL, loss="soft_l1", f_scale=0.1).x.round(1).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
    print(fit_eyeball(known_gazes(parser.parse_args().data, Aligner("open"))))
