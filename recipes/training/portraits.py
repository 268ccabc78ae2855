"""Small upright faces, and as many things that are none, to blend into the detector's crops."""

from typing import NamedTuple

import torch
from torch import Tensor

from pifa.geometry.shape_model import ShapeModel
from pifa.training.networks.device import fusable, training_device
from pifa.training.networks.dice import Dice
from pifa.training.networks.face_table import Examples, FaceTable
from pifa.training.networks.layer_batches import LayerBatches, View
from pifa.training.networks.windows import Windows, pixel_grid
from recipes.training.scene_table import Pyramids

_VIEW = View(size=56, zoom=1.45, shift=0, scale=0, roll=0)
_HARSHNESS, _BATCH = 0.8, 256
_NON_FACES = 0.3  # for each face, so that a seam is no sign of one
_FEATHERS = 0.1, 0.35  # the outer share of a portrait over which it fades out


class Pasted(NamedTuple):
    tiles: Tensor
    is_face: Tensor
    yaws: Tensor
    """Degrees."""


class Portraits:
    def __init__(self, examples: Examples, model: ShapeModel, count: int) -> None:
        examples, device = examples._replace(non_face_share=_NON_FACES), training_device()
        batches = LayerBatches(
            FaceTable(examples, model, _VIEW.face_side, device), _VIEW, _HARSHNESS
        )
        images, sights, is_face = [], [], []
        for seed in range(0, count, _BATCH):
            crops, labels = batches.unlit(_BATCH, Dice(device, seed), inverted=0)
            images += [
                *(255 * crops.permute(0, 2, 3, 1)).round().clamp(0, 255).byte().cpu().numpy()
            ]
            sights.append(labels.rotation[:, 2])
            is_face.append(labels.is_face > 0)
        x, _, z = torch.cat(sights).unbind(1)
        self._yaws, self._is_face = torch.atan2(-x, z).rad2deg(), torch.cat(is_face)
        self._images = Pyramids(iter(images), levels=2, device=device)

    def paste(self, tiles: Tensor, squares: Windows, is_free: Tensor, dice: Dice) -> Pasted:
        """Blend one into each of (n,3,S,S) tiles that is free, with its face in a square.

        The squares are in the coordinates of the tiles' windows.
        """
        count, size = len(tiles), tiles.shape[2]
        chosen, grid = dice.below(len(self._yaws), count), pixel_grid(size, dice.device)
        # Each tile as a window in its portrait, whose own side counts as 1.
        portraits = squares._replace(axes=squares.axes * _VIEW.zoom)
        origin, *ends = portraits.from_image(torch.eye(3, device=dice.device)[:, 1:]).unbind(1)
        axes = torch.stack(ends, 2) - origin[..., None]
        in_pixels = Windows((origin + 0.5) * _VIEW.size - 0.5, axes * _VIEW.size)
        patches = self._images.crops(chosen, in_pixels, size).pixels
        sharpness = is_free / dice.uniform(_FEATHERS, count)
        tiles = _blend(tiles, patches, Windows(origin, axes), grid, sharpness)
        return Pasted(tiles, self._is_face[chosen] & is_free, self._yaws[chosen])


@fusable
def _blend(
    tiles: Tensor, patches: Tensor, windows: Windows, grid: Tensor, sharpness: Tensor
) -> Tensor:
    along_u, along_v = windows.axes[..., None, None].unbind(2)
    places = windows.centres[..., None, None] + along_u * grid[:, :1] + along_v * grid[:, 1:]
    radii = (2 * places).square().square().sum(1, keepdim=True).sqrt().sqrt()
    return tiles.lerp(patches, ((1.05 - radii) * sharpness[:, None, None, None]).clamp(0, 1))
