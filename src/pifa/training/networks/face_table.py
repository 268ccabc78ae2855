"""Every training face and its labels, as tensors on one device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pifa.arrays import Floats, Integers, Pixels
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import Projection
from pifa.geometry.windows import box_centres, box_sides, face_boxes
from pifa.training.data.cutting import non_face_boxes
from pifa.training.data.faces import Faces
from pifa.training.networks.device import floats
from pifa.training.networks.dice import Dice
from pifa.training.networks.image_bank import Crops, ImageBank
from pifa.training.networks.windows import Windows, turns

# Images are kept this much finer than their crops. Interpolation then blurs them about as much as
# the aligner's averaging blurs a large photo.
_FINENESS = 1.3


class Labels(NamedTuple):
    """Of n faces, in their images or in their windows. The fields are as in `Faces`."""

    points: Tensor
    """(n,T,2)"""
    depths: Tensor
    """(n,T), in the points' unit."""
    rotation: Tensor
    shapes: Tensor
    contour_points: Tensor
    irises: Tensor
    turned: Tensor
    covered: Tensor
    blendshapes: Tensor
    is_face: Tensor
    """(n,): 1 or 0. A non-face has the mean face's points, which only place its window."""

    def take(self, rows: Tensor | slice) -> "Labels":
        return Labels(*(field[rows] for field in self))

    def into(self, windows: Windows, rolls: Tensor) -> "Labels":
        """In the coordinates of windows that lie at these angles."""
        upright = turns(-rolls) @ self.rotation[:, :2]
        return self._replace(
            points=windows.from_image(self.points),
            depths=self.depths / windows.sides[:, None],
            rotation=torch.cat([upright, self.rotation[:, 2:]], 1),
            contour_points=windows.from_image(self.contour_points),
            irises=windows.from_image(self.irises),
        )


class Examples(NamedTuple):
    """What a network learns from."""

    faces: Faces
    mirror: Integers | None
    """(T,): each tracked point's twin, or None for a scheme that is not symmetric."""
    non_faces: list[Pixels]
    """Square tiles that hold no face. They also serve as textures."""
    chances: Floats | None = None
    """(n,): how often each face is drawn. They sum to 1."""
    non_face_share: float = 0.07
    """How many non-faces are drawn for each face."""


class FaceTable:
    """The rows are the faces, the non-faces, and then the mirror images of both.

    `face_side` is the size of a face in the crops that will be cut, in pixels.
    """

    def __init__(
        self, examples: Examples, model: ShapeModel, face_side: float, device: torch.device
    ) -> None:
        faces, tiles = examples.faces, examples.non_faces
        self.faces, self.device = len(faces.images), device
        chances = np.ones(self.faces) / self.faces if examples.chances is None else examples.chances
        if tiles:
            faces = Faces.concatenate([faces, _as_faces(tiles, model)])
            chances = np.r_[chances, np.full(len(tiles), examples.non_face_share / len(tiles))]
        self._images = len(chances)
        zooms = _FINENESS * face_side / box_sides(face_boxes(faces.points))
        self.bank = ImageBank(zip(faces.images, zooms.tolist(), strict=True), device)
        if examples.mirror is not None:
            faces, chances = faces.with_mirror_images(examples.mirror), np.r_[chances, chances]
        self._cumulative = floats(chances.cumsum(), device)
        is_face = np.arange(len(chances)) % self._images < self.faces
        self.labels = _labels_of(faces, is_face, device)

    def draw(self, count: int, dice: Dice) -> Tensor:
        """So many rows, each by its chance."""
        return dice.pick(self._cumulative, count)

    def draw_textures(self, count: int, dice: Dice) -> Tensor:
        """So many rows of non-faces, if there are any."""
        first = self.faces % self._images
        return first + dice.below(self._images - first, count)

    def sizes(self, rows: Tensor) -> Tensor:
        """(n,2): the width and the height of these rows' images."""
        return self.bank.sizes[rows % self._images]

    def crops(
        self, rows: Tensor, windows: Windows, grid: Tensor, frames: Tensor | None = None
    ) -> Crops:
        """As `ImageBank.crops`. A mirror image is read from its original."""
        is_mirrored = (rows >= self._images)[:, None].float()
        signs = pad(1 - 2 * is_mirrored, (0, 1), value=1)
        origins = pad(is_mirrored * (self.sizes(rows)[:, :1] - 1), (0, 1))
        windows = Windows(origins + signs * windows.centres, signs[..., None] * windows.axes)
        if frames is not None:
            frames = (origins[:, None] + signs[:, None] * frames).sort(dim=1).values
        return self.bank.crops(rows % self._images, windows, grid, frames)


def _as_faces(tiles: list[Pixels], model: ShapeModel) -> Faces:
    """With the mean face in each tile's box, and no labels."""
    boxes, mean, count = non_face_boxes(tiles), model.mean[: model.tracked], len(tiles)
    mean_box = face_boxes(mean[:, :2])
    scales = box_sides(boxes) / box_sides(mean_box)
    translations = box_centres(boxes) - scales[:, None] * box_centres(mean_box)
    poses = Projection(scales, np.tile(np.eye(3), (count, 1, 1)), translations)
    return Faces.unlabelled(tiles, poses, np.tile(mean, (count, 1, 1)), model.landmarks)


def _labels_of(faces: Faces, is_face: np.ndarray, device: torch.device) -> Labels:
    pose = faces.projection
    fields = faces.labels() | {
        "points": faces.points,
        "depths": pose.scale[:, None] * np.einsum("ntk,nk->nt", faces.shapes, pose.line_of_sight),
        "rotation": pose.rotation,
        "is_face": is_face,
    }
    return Labels(*(floats(fields[name], device) for name in Labels._fields))
