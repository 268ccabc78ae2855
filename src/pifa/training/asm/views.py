"""Train a multi-view ASM (MVFA, sections 2 and 6.1)."""

from pathlib import Path

import numpy as np
from scipy.special import logit

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.asm.asm import Asm
from pifa.asm.views import FRONTAL, RANGES, Views
from pifa.geometry.windows import face_boxes
from pifa.imaging.picture import Picture
from pifa.training.asm.classifiers import LEVELS, crop_sizes, train_classifiers
from pifa.training.asm.shapes import view_shapes
from pifa.training.data.cutting import non_face_boxes
from pifa.training.data.faces import Faces
from pifa.training.data.starts import jittered
from pifa.training.data.training_set import TrainingSet
from pifa.training.progress import Progress
from pifa.training.scoring import FAILURE, calibrate_score, relative_errors

_MARGIN = 6  # degrees that a view's faces go past its range, since a face's view is only estimated
_MIN_FACES = 20  # for a view to be learned
_FIRST_GAIN, _FIRST_SHIFT = 3.0, 3.0  # of the score, until it is calibrated
_CALIBRATION_FACES = 400  # they are joined by half as many non-faces
_CALIBRATION_SPREAD = 0.7  # of their boxes, in multiples of a detector's usual error


def train_asm(data: TrainingSet, seed: int, checkpoint: Path | None, progress: Progress) -> Asm:
    """Learn each view for which there are enough faces."""
    mirror, model = data.placed.mirror, data.placed.shape_model
    faces = data.faces_and_mirror_images()
    yaws = faces.projection.yaw
    in_view = _views_of(yaws)
    learned = _learned_views(in_view, is_symmetric=mirror is not None)

    # In a symmetric scheme, a view of negative yaw is stored as its twin, and used mirrored.
    sources = learned if mirror is None else np.maximum(learned, 2 * FRONTAL - learned)
    flipped = sources != learned
    stored, sets = np.unique(sources, return_inverse=True)
    shapes = [view_shapes(model, faces.take(np.flatnonzero(in_view[:, view]))) for view in stored]
    classifiers = train_classifiers(shapes, model, seed, checkpoint, progress)

    means, bases, owners = [], [], []
    for index, is_flipped in zip(sets, flipped, strict=True):
        order, signs = (mirror, (-1, 1)) if is_flipped else (np.arange(model.tracked), (1, 1))
        means.append(shapes[index].mean[order] * signs)
        bases.append(shapes[index].basis[:, order] * signs)
        owners.append(classifiers.owners[:, index, order])
    views = Views(
        nearest=np.abs(np.arange(len(RANGES))[:, None] - learned).argmin(axis=1),
        yaws=np.array([yaws[in_view[:, view]].mean() for view in learned]),
        means=np.array(means),
        bases=np.array(bases),
        sets=sets,
        flipped=flipped,
        owners=np.ascontiguousarray(np.stack(owners, axis=1)),
        stumps=classifiers.stumps,
        bias=classifiers.bias,
        faces=np.array([level.face_side for level in LEVELS]),
        sizes=crop_sizes(shapes),
        scoring=np.array([_FIRST_GAIN, _FIRST_SHIFT]),
    )
    progress("Calibrating the score", 0, None)
    scoring = _calibrated(Asm(model, views), faces, data.non_faces, np.random.default_rng(seed))
    return Asm(model, views._replace(scoring=scoring))


def _views_of(yaws: Floats) -> Flags:
    """(n,7): which views each face serves. The ranges overlap, so most faces serve several."""
    middles, half_widths = RANGES.mean(axis=1), np.ptp(RANGES, axis=1) / 2 + _MARGIN
    return np.asarray(np.abs(yaws.clip(-90, 90)[:, None] - middles) <= half_widths)


def _learned_views(in_view: Flags, is_symmetric: bool) -> Integers:
    """The views that have enough faces or, if none has, those that have the most."""
    counts = in_view.sum(axis=0)
    if is_symmetric:  # Twins are learned together or not at all.
        counts = np.minimum(counts, counts[::-1])
    return np.flatnonzero(counts >= min(_MIN_FACES, counts.max()))


def _calibrated(
    asm: Asm, faces: Faces, non_faces: list[Pixels], rng: np.random.Generator
) -> Floats:
    """The `Views.scoring` with which the score is the chance that a face is well aligned."""
    faces = faces.take(rng.permutation(len(faces.images))[:_CALIBRATION_FACES])
    count = len(faces.images)
    tiles = [non_faces[i] for i in rng.permutation(len(non_faces))[: count // 2]]
    boxes = np.concatenate([face_boxes(faces.points), non_face_boxes(tiles)])
    boxes = jittered(boxes, np.full(len(boxes), _CALIBRATION_SPREAD), rng)
    alignments = [
        asm.align(Picture.of(np.ascontiguousarray(image)), box[None])
        for image, box in zip(faces.images + tiles, boxes, strict=True)
    ]
    points = np.concatenate([found.state.points(asm.shape_model) for found in alignments[:count]])
    is_aligned = np.r_[relative_errors(points, faces.points) < FAILURE, np.zeros(len(tiles), bool)]
    scores = np.concatenate([found.scores for found in alignments])
    uncalibrated = (logit(scores) - _FIRST_SHIFT) / _FIRST_GAIN
    return calibrate_score(uncalibrated, np.where(is_aligned, 1, -1))
