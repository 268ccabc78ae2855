"""Train the detector, and find where it goes wrong."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from pifa.arrays import Floats
from pifa.detection.detector import ALL_OUTPUTS, Detector
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.storage.network import Network
from pifa.training.networks import int8
from pifa.training.networks.convnet import Conv, ConvNet
from pifa.training.networks.loop import Schedule, optimize
from recipes.training.scene_batches import Mistake, Scene, SceneBatches

_CENTRES, _UNITS = ALL_OUTPUTS.typical_values(), ALL_OUTPUTS.spreads()
_SCORE = int(ALL_OUTPUTS.columns["score"])
_REGRESSED = np.delete(np.arange(ALL_OUTPUTS.length), _SCORE)  # learned only where a face is


def train_detector(
    batches: SceneBatches,
    convs: tuple[Conv, ...],
    schedule: Schedule,
    checkpoint: Path | None = None,
    start: Network | None = None,
) -> Network:
    """Train convolutions whose strides multiply to the detector's, new or grown from `start`."""
    torch.manual_seed(schedule.seed)
    samples, _ = batches.draw(8 * schedule.batch, np.random.default_rng(schedule.seed))
    if start:
        network = int8.restore(start.graph, samples, _CENTRES, _UNITS, convs)
    else:
        network = ConvNet(convs, _CENTRES, _UNITS)

    def loss_of_batch(rng: np.random.Generator) -> Tensor:
        crops, wanted = batches.draw(schedule.batch, rng)
        return _loss(network(crops), torch.from_numpy(wanted))

    optimize(network, loss_of_batch, schedule, checkpoint)
    return Network(int8.export(network, samples))


def _loss(values: Tensor, wanted: Tensor) -> Tensor:
    judged, positive = wanted[..., _SCORE].isfinite(), wanted[..., _SCORE] == 1
    logits, truth = values[..., _SCORE][judged], wanted[..., _SCORE][judged]
    # Focal weights: the many easy cells of background must not drown the few hard ones.
    focus = (logits.sigmoid() - truth).abs()
    finding = (focus * binary_cross_entropy_with_logits(logits, truth, reduction="none")).sum()
    placing = smooth_l1_loss(
        values[positive][:, _REGRESSED], wanted[positive][:, _REGRESSED], reduction="sum", beta=0.1
    )
    return (finding + 0.4 * placing) / positive.sum().clamp(min=1)


def near_faces(boxes: Floats, scene: Scene) -> Floats:
    """(n,m): whether each box shows each of a scene's faces, then doubtful ones, even roughly."""
    rows = np.concatenate([scene.faces, scene.doubtful])
    apart = np.abs(box_centres(boxes)[:, None] - rows[:, :2]).max(axis=2)
    ratio = box_sides(boxes)[:, None] / rows[:, 2]
    return np.asarray(
        (apart < 0.6 * rows[:, 2] * np.maximum(ratio, 1)) & (ratio > 0.45) & (ratio < 3)
    )


def find_mistakes(detector: Detector, scenes: list[Scene], min_face: float) -> list[Mistake]:
    mistakes = []
    for i, scene in enumerate(scenes):
        boxes = detector(Picture.of(scene.image), min_face).boxes
        boxes = boxes[~near_faces(boxes, scene).any(axis=1)]
        for (x, y), side in zip(box_centres(boxes), box_sides(boxes), strict=True):
            mistakes.append(Mistake(i, x, y, side))
    return mistakes
