"""Train the detector, and find where it goes wrong."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from pifa.arrays import Flags, Floats
from pifa.detection.detector import ALL_OUTPUTS, Detector
from pifa.geometry.windows import box_centres, box_sides
from pifa.imaging.picture import Picture
from pifa.storage.network import Network
from pifa.training.networks import int8
from pifa.training.networks.convnet import Conv, ConvNet
from pifa.training.networks.loop import Schedule, optimize
from recipes.data.scenes import Mistake, Scene, Squares
from recipes.training.scene_batches import SceneBatches

_SCORE = int(ALL_OUTPUTS.columns["score"])
_REGRESSED = np.delete(np.arange(ALL_OUTPUTS.length), _SCORE)  # learned only where a face is
_REGRESSION_WEIGHT = 0.4  # the aligner corrects a rough box, but cannot make up for a missed face
_QUADRATIC_BELOW = 0.1
# A box is no mistake if it shows a face even roughly: with its centre within this share of the
# larger one's side, and with a side that is within this range of the face's.
_ON_FACE_WITHIN, _MIN_RATIO, _MAX_RATIO = 0.6, 0.45, 3


def train_detector(
    batches: SceneBatches,
    convs: tuple[Conv, ...],
    schedule: Schedule,
    checkpoint: Path | None = None,
    start: Network | None = None,
) -> Network:
    """Train convolutions whose strides multiply to the detector's, new or grown from `start`."""
    torch.manual_seed(schedule.seed)
    count = int8.CALIBRATION_BATCHES * schedule.batch
    samples = batches.draw(count, np.random.default_rng(schedule.seed)).crops
    centres, units = ALL_OUTPUTS.typical_values(), ALL_OUTPUTS.spreads()
    if start:
        network = int8.restore(start.graph, samples, centres, units, convs)
    else:
        network = ConvNet(convs, centres, units)

    def loss_of_batch(rng: np.random.Generator) -> Tensor:
        batch = batches.draw(schedule.batch, rng)
        return _loss(network(batch.crops), torch.from_numpy(batch.targets))

    optimize(network, loss_of_batch, schedule, checkpoint)
    return Network(int8.export(network, samples))


def _loss(values: Tensor, targets: Tensor) -> Tensor:
    is_judged, is_face = targets[..., _SCORE].isfinite(), targets[..., _SCORE] == 1
    logits, truth = values[..., _SCORE][is_judged], targets[..., _SCORE][is_judged]
    # This is a focal loss: the many easy cells of background must not drown the few hard ones.
    hardness = (logits.sigmoid() - truth).abs()
    finding = (hardness * binary_cross_entropy_with_logits(logits, truth, reduction="none")).sum()
    regressed, wanted = values[is_face][:, _REGRESSED], targets[is_face][:, _REGRESSED]
    placing = smooth_l1_loss(regressed, wanted, reduction="sum", beta=_QUADRATIC_BELOW)
    return (finding + _REGRESSION_WEIGHT * placing) / is_face.sum().clamp(min=1)


def find_mistakes(detector: Detector, scenes: list[Scene], min_face: float) -> list[Mistake]:
    """The detector's boxes that are on no face, not even a doubtful one."""
    mistakes = []
    for i, scene in enumerate(scenes):
        boxes = detector(Picture.of(scene.image), min_face).boxes
        boxes = boxes[~_on_a_face(boxes, Squares.concatenate([scene.faces, scene.doubtful]))]
        for centre, side in zip(box_centres(boxes), box_sides(boxes), strict=True):
            mistakes.append(Mistake(i, centre, side))
    return mistakes


def _on_a_face(boxes: Floats, faces: Squares) -> Flags:
    apart = np.abs(box_centres(boxes)[:, None] - faces.centres).max(axis=2)
    ratios = box_sides(boxes)[:, None] / faces.sides
    is_near = apart < _ON_FACE_WITHIN * faces.sides * np.maximum(ratios, 1)
    return (is_near & (ratios > _MIN_RATIO) & (ratios < _MAX_RATIO)).any(axis=1)
