"""Faces that are model-labelled by a teacher."""

import copy
import logging
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from pifa.arrays import Integers
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import Projection
from pifa.geometry.windows import box_sides, face_boxes, windows_round
from pifa.imaging.contrast import GREY, standardize
from pifa.training.data.faces import Faces
from pifa.training.data.guessing import Guesses
from pifa.training.data.patches import crop_of
from pifa.training.networks.convnet import PIXEL_SCALE
from recipes.labels.mixing import mixed
from recipes.training import teacher
from recipes.training.teacher import Teacher
from recipes.training.teacher_training import all_outputs

log = logging.getLogger("pifa.recipes")

_CPU_BATCH, _GPU_BATCH = 4, 512  # on a CPU, the tokens then stay in its cache
_LOG_EVERY = 4096  # looks
# In sides of the face. One that the teacher moves further was seen off its crop's centre, and gets
# another look. If that moves it as far again, the teacher cannot tell where it is.
_SETTLED = 0.04
_LEAST_SCORE = 0.6
_LARGEST_INTEGER = 127


@dataclass(frozen=True)
class Labeller:
    network: Teacher
    model: ShapeModel
    mirror: Integers

    @staticmethod
    def of(network: Teacher, model: ShapeModel, mirror: Integers) -> "Labeller":
        """With a copy of the network, in its fastest form for this machine."""
        network = copy.deepcopy(network).eval()
        if torch.cuda.is_available():
            return Labeller(network.cuda(), model, mirror)
        for block in network.blocks:
            for name, layer in block.named_children():
                if isinstance(layer, nn.Linear):
                    setattr(block, name, _Int8Linear(layer))
            block.compile(dynamic=False)
        return Labeller(network, model, mirror)

    def sure(self, rough: Faces) -> Faces:
        """Those of roughly placed faces that the teacher is sure of, with its labels."""
        first = self.look(rough)
        is_settled = _distances(first.faces, rough) < _SETTLED
        parts = [first.faces.take(np.flatnonzero(is_settled & (first.scores > _LEAST_SCORE)))]
        if not is_settled.all():
            moved = first.faces.take(np.flatnonzero(~is_settled))
            second = self.mirrored_look(moved)
            is_sure = (_distances(second.faces, moved) < _SETTLED) & (second.scores > _LEAST_SCORE)
            parts.append(mixed(moved, second.faces, share=0.7).take(np.flatnonzero(is_sure)))
        return Faces.concatenate(parts)

    def both_looks(self, faces: Faces) -> Faces:
        """The mean of a look and a mirrored one, which is more exact and takes twice as long."""
        first = self.look(faces).faces
        return mixed(first, self.mirrored_look(first).faces, share=0.5)

    def mirrored_look(self, faces: Faces) -> Guesses:
        twins = self.look(faces.mirror_images(self.mirror))
        return twins._replace(faces=twins.faces.mirror_images(self.mirror))

    def look(self, faces: Faces) -> Guesses:
        """What the teacher sees through each face's present pose and shape."""
        model = self.model
        windows = windows_round(faces.points, faces.projection.roll, teacher.ZOOM)
        opinion = self._opinion(faces, windows)
        outputs = all_outputs(model)
        decoded = outputs.decode(opinion.values.numpy(), windows)
        # As complex numbers, a window's top edge turns and scales its coordinates.
        centres, top_edges = np.hsplit(windows.view(complex), 2)
        sites = centres + top_edges * (opinion.sites.numpy() @ (1, 1j))
        contour, irises = np.split(np.stack([sites.real, sites.imag], 2), [model.landmarks], 1)
        labelled = faces._replace(
            projection=Projection.from_axes(decoded["axes"], decoded["translation"]),
            shapes=model.shapes(decoded["coefficients"]),
            contour_points=contour,
            irises=irises,
            **{name: expit(decoded[name]) for name in ("turned", "covered", "blendshapes")},
        )
        return Guesses(labelled, decoded["score"])

    @torch.no_grad()
    def _opinion(self, faces: Faces, windows: np.ndarray) -> teacher.Opinion:
        device, count, opinions = self.network.centres.device, len(windows), []
        batch = _GPU_BATCH if device.type == "cuda" else _CPU_BATCH
        for first in range(0, count, batch):
            # The compiled blocks take one size of batch, so the last is filled up.
            rows = np.arange(first, first + batch) % count
            images = [np.ascontiguousarray(faces.images[i]) for i in rows]
            crops = np.array([*map(crop_of, images, windows[rows], [teacher.SIZE] * batch)])
            standardize(crops)
            pixels = torch.from_numpy(crops).to(device).permute(0, 3, 1, 2).float()
            opinions.append(self.network((pixels - GREY) * PIXEL_SCALE))
            if first % _LOG_EVERY == 0:
                log.debug("the teacher has looked at %d of %d faces", first, count)
        return teacher.Opinion(*(torch.cat(p)[:count].cpu() for p in zip(*opinions, strict=True)))


def _distances(faces: Faces, others: Faces) -> np.ndarray:
    """(n,): the mean distance between two opinions' points, in sides of the face."""
    apart = np.linalg.norm(faces.points - others.points, axis=2).mean(axis=1)
    return apart / box_sides(face_boxes(faces.points))


class _Int8Linear(nn.Module):
    """A linear layer in eight bits, with a scale for each token. Some tokens are far larger."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weights, scales = _quantized(layer.weight.detach())
        self.register_buffer("weights", weights.T)
        self.register_buffer("scales", scales.T)
        self.register_buffer("bias", layer.bias.detach())

    def forward(self, tokens: Tensor) -> Tensor:
        integers, scales = _quantized(tokens.flatten(0, 1))
        sums = torch._int_mm(integers, self.weights) * scales * self.scales + self.bias
        return sums.unflatten(0, tokens.shape[:2])


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(1, keepdim=True).clamp(min=1e-9) / _LARGEST_INTEGER
    return (rows / scales).round().to(torch.int8), scales
