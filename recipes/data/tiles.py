"""Small images of faces and of a detector's mistakes, which the verifier learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Pixels
from pifa.detection.detector import Detector
from pifa.geometry.windows import windows_round
from pifa.imaging.picture import Picture
from pifa.training.data.cutting import SMALLEST_FACE, cut_out
from pifa.training.data.faces import Faces
from recipes.data.scenes import Scene, Squares

_CONTEXT = 3.0  # a tile's side over its square's, which leaves room to move and turn a crop
_LARGEST_SIDE = 36  # pixels of a square in its tile
_MIN_FACE = 20  # pixels. At this size the detector takes a photo as it is
_ON_FACE_WITHIN = 0.42  # of its side. A square on a forehead or an ear would be a second find
_MOST_MISTAKES = 24  # of a photo: those that score highest
_CROWDING = 0.3  # a crowd's faces are alike, so each counts for less, by this power of their number
_USUAL_SIDE = 32  # pixels. A usual search finds nothing smaller, so such tiles count for less


class Tiles(NamedTuple):
    """n squares, each with its surroundings."""

    images: list[Pixels]
    squares: Squares
    """In those images."""
    is_face: Flags
    weights: Floats
    """(n,): how often each is drawn, beside the others of its kind."""

    @staticmethod
    def cut(images: list[Pixels], squares: Squares, is_face: bool, weights: Floats) -> "Tiles":
        """Each square is in its own one of the images."""
        cutouts = [
            cut_out(image, box, _CONTEXT, _LARGEST_SIDE)
            for image, box in zip(images, squares.boxes, strict=True)
        ]
        zooms = np.array([cutout.zoom for cutout in cutouts])
        corners = np.reshape([cutout.corner for cutout in cutouts], (-1, 2))
        centres, sides = zooms[:, None] * (squares.centres - corners), zooms * squares.sides
        return Tiles(
            images=[cutout.image for cutout in cutouts],
            squares=Squares(centres, sides, squares.yaws, squares.rolls),
            is_face=np.full(len(squares), is_face),
            weights=weights * np.minimum(squares.sides / _USUAL_SIDE, 1) ** 2,
        )

    @staticmethod
    def concatenate(parts: Sequence["Tiles"]) -> "Tiles":
        return Tiles(
            images=[image for part in parts for image in part.images],
            squares=Squares.concatenate([part.squares for part in parts]),
            is_face=np.concatenate([part.is_face for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
        )


def scene_tiles(detector: Detector, scenes: list[Scene]) -> Tiles:
    """Of the scenes' sure faces, and of what else the detector proposes in them."""
    parts = []
    for scene in scenes:
        found = detector(Picture.of(photo := scene.decode()), _MIN_FACE)
        wrong = found[scene.is_mistake(found.boxes, _ON_FACE_WITHIN)][:_MOST_MISTAKES]
        faces = scene.faces[scene.faces.sides >= SMALLEST_FACE]
        weights = np.ones(len(faces)) / len(faces) ** _CROWDING
        parts += [
            Tiles.cut([photo] * len(faces), faces, True, scene.weight * weights),
            Tiles.cut(
                [photo] * len(wrong), Squares.of(wrong.boxes), False, scene.weight * wrong.scores
            ),
        ]
    return Tiles.concatenate(parts)


def face_tiles(faces: Faces, weight: float) -> Tiles:
    """Of faces that have little round them. Together they have this weight."""
    pose = faces.projection
    windows = windows_round(faces.points, pose.roll, 1.0)
    squares = Squares(windows[:, :2], np.hypot(*windows[:, 2:].T), pose.yaw, pose.roll)
    return Tiles.cut(faces.images, squares, True, np.full(len(squares), weight / len(squares)))
