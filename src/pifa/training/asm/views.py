"""Train a multi-view ASM (MVFA, sections 2 and 6.1)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from pifa.arrays import Flags, Floats, Integers, Pixels
from pifa.asm.asm import Asm
from pifa.asm.haar import PLANES, REACH, REGION, plane_axes, planes_of
from pifa.asm.views import FACE_SIDE, FRONTAL, RANGES, Views, seen_points
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import tracked_labelling
from pifa.geometry.shape_model import ShapeModel, farthest_points
from pifa.geometry.windows import face_boxes
from pifa.imaging.picture import Picture
from pifa.storage.files import replacing
from pifa.training.asm.stumps import boost
from pifa.training.checkpoints import resuming
from pifa.training.data.faces import Faces
from pifa.training.data.matching import Layout
from pifa.training.data.starts import FAILURE, jittered, non_face_boxes
from pifa.training.progress import Progress
from pifa.training.scoring import calibrate_score, relative_errors

_MARGIN = 6  # degrees that a view's faces go past its range
_LEAST_FACES = 20
_MODES, _STUMPS = 20, 160
_CROPS = 1500, 6000  # for a view, at least and at most
_NEGATIVES, _NEAR = 5, 2.0  # patches for each crop, from so many pixels off the point
_TYPICAL_SCORING = np.array([3.0, 3.0])
_SCORED = 400  # faces, and as many non-faces, that the score is calibrated on


class Level(NamedTuple):
    face: int
    """Its side in pixels."""
    points: int
    """How many are searched for."""
    scale: float
    roll: float
    """The deviations of a crop's log size, and of its angle in degrees."""


_LEVELS = Level(22, 24, 0.12, 13), Level(38, 40, 0.06, 6), Level(68, 68, 0.04, 3)


class _View(NamedTuple):
    """One trained view's faces."""

    faces: Faces
    shapes: Floats
    """(n,T,2), with the outline's jaw."""
    seen: Flags
    mean: Floats
    basis: Floats


def train_asm(
    layout: Layout,
    faces: Faces,
    non_faces: list[Pixels],
    seed: int,
    checkpoint: Path | None,
    progress: Progress,
) -> Asm:
    mirror, model, rng = layout.mirror, layout.model, np.random.default_rng(seed)
    if mirror is not None:
        faces = faces.with_mirror_images(mirror)
    yaws = faces.projection.yaw
    middles, reaches = RANGES.mean(axis=1), np.ptp(RANGES, axis=1) / 2 + _MARGIN
    members = np.abs(yaws.clip(-90, 90)[:, None] - middles) <= reaches
    counts = members.sum(axis=0)
    counts = counts if mirror is None else np.minimum(counts, counts[::-1])
    known = np.flatnonzero(counts >= min(_LEAST_FACES, counts.max()))
    # A view of negative yaw is its twin's mirror image, where the scheme allows.
    sources = known if mirror is None else np.maximum(known, 2 * FRONTAL - known)
    stored, sets = np.unique(sources, return_inverse=True)
    trained = [_view(model, faces.take(np.flatnonzero(members[:, view]))) for view in stored]
    owners, stumps, bias, sizes = _classifiers(trained, model, seed, checkpoint, progress)

    flipped, same = sources != known, np.arange(model.tracked)
    order = np.array([mirror if flips else same for flips in flipped])
    signs = np.where(flipped[:, None], (-1, 1), 1)
    turned = [*zip((trained[i] for i in sets), order, signs, strict=True)]
    views = Views(
        nearest=np.abs(np.arange(len(RANGES))[:, None] - known).argmin(axis=1),
        yaws=np.array([yaws[members[:, view]].mean() for view in known]),
        means=np.array([view.mean[own] * sign for view, own, sign in turned]),
        bases=np.array([view.basis[:, own] * sign for view, own, sign in turned]),
        sets=sets,
        flipped=flipped,
        owners=np.ascontiguousarray(owners[:, sets[:, None], order]),
        stumps=stumps,
        bias=bias,
        faces=np.array([level.face for level in _LEVELS]),
        sizes=sizes,
        scoring=_TYPICAL_SCORING,
    )
    scoring = _scoring(Asm(model, views), faces, non_faces, rng, progress)
    return Asm(model, views._replace(scoring=scoring))


def _view(model: ShapeModel, faces: Faces) -> _View:
    """Procrustes analysis and PCA in 2D. A point without a label takes the 3D fit's place."""
    count, labelling = model.landmarks, tracked_labelling(model)
    tracked = model._replace(paths=labelling.paths, contour_offsets=labelling.offsets)
    state = faces.projection.with_shape(model.coefficients_of(faces.shapes))
    shapes = state.contour_points(tracked)
    np.copyto(shapes[:, :count], faces.contour_points, where=np.isfinite(faces.contour_points))
    centred = (shapes - shapes.mean(axis=1, keepdims=True)) @ (1, 1j)
    upright = centred / (state.upright_windows()[:, 2:] @ (1, 1j))[:, None]
    mean = upright.mean(axis=0)
    aligned = upright * (np.vdot(mean, mean) / (upright @ mean.conj()))[:, None]
    left = (aligned - mean).view(np.float64)
    variances, modes = np.linalg.eigh(left.T @ left / len(left))
    basis = (modes * np.sqrt(variances.clip(0))).T[: -_MODES - 1 : -1].reshape(_MODES, -1, 2)
    seen = seen_points(model, sliding_points(labelling.paths), state.line_of_sight)
    return _View(faces, shapes, seen, np.column_stack([mean.real, mean.imag]), basis)


def _classifiers(
    views: list[_View], model: ShapeModel, seed: int, checkpoint: Path | None, progress: Progress
) -> tuple[Integers, Integers, Floats, Integers]:
    tracked, most = model.tracked, max(level.points for level in _LEVELS)
    shape = len(_LEVELS), len(views)
    owners, bias = np.full((*shape, tracked), -1), np.zeros((*shape, most))
    stumps, done = np.zeros((*shape, most, _STUMPS, 4), np.int16), np.zeros(shape, bool)
    if checkpoint and checkpoint.exists():
        with resuming(checkpoint), np.load(checkpoint) as file:
            owners, stumps, bias, done = file.values()
    reach = max(np.abs(view.mean).max() for view in views) / FACE_SIDE
    sizes = np.array([round(2 * reach * level.face) + REGION for level in _LEVELS])
    for at in zip(*np.nonzero(~done), strict=True):
        level, view, rng = _LEVELS[at[0]], views[at[1]], np.random.default_rng([seed, *at])
        usable = np.flatnonzero(view.seen.mean(axis=0) > 0.4)
        sites = usable[farthest_points(model.mean[usable], level.points)]
        planes, places, seen = _crops(view, level, int(sizes[at[0]]), rng)
        for i, site in enumerate(sites):
            progress("Training the classifiers", (done.sum() + i / len(sites)) / done.size, None)
            patches, positive = _patches(places[:, site], seen[:, site], planes.shape[2], rng)
            stumps[at][i], bias[at][i] = boost(planes, patches, positive, _STUMPS)
        del planes  # a gigabyte, and the next view's are about to be made
        owners[at][sites], done[at] = np.arange(len(sites)), True
        if checkpoint:
            with replacing(checkpoint) as partial, partial.open("wb") as output:
                np.savez(output, owners, stumps, bias, done)
    return owners, stumps, bias, sizes


def _crops(
    view: _View, level: Level, size: int, rng: np.random.Generator
) -> tuple[Pixels, Floats, Flags]:
    """Planes of the faces, a little turned and scaled; their points in those; which are seen."""
    count, mean = len(view.shapes), view.mean @ (1, 1j)
    chosen = np.resize(rng.permutation(count), np.clip(count, *_CROPS))
    shapes = view.shapes[chosen]
    errors = rng.standard_normal((len(chosen), 2)).clip(-2, 2) @ (
        level.scale,
        np.radians(level.roll) * 1j,
    )
    edges = (
        (shapes @ (1, 1j))
        @ mean.conj()
        / np.vdot(mean, mean)
        * np.exp(errors)
        * FACE_SIDE
        * size
        / level.face
    )
    centres = shapes.mean(axis=1) + np.abs(edges)[:, None] / size * rng.uniform(
        -1, 1, (len(chosen), 2)
    )
    windows = np.column_stack([centres, edges.real, edges.imag])
    planes = np.empty((len(chosen), PLANES, size, size), np.uint8)
    for i, (face, window) in enumerate(zip(chosen, windows, strict=True)):
        picture = Picture.of(np.ascontiguousarray(view.faces.images[face]))
        planes[i] = planes_of(picture.pixels, picture.bgr, window, size, False)
    axes = np.array([plane_axes(window, size, False)[0] for window in windows])
    return planes, (shapes - centres[:, None]) @ axes + size / 2, view.seen[chosen]


def _patches(
    places: Floats, seen: Flags, size: int, rng: np.random.Generator
) -> tuple[Integers, Flags]:
    """For each crop, a patch on the point and some off it: more of them near than far."""
    crops = np.flatnonzero(seen).repeat(1 + _NEGATIVES)
    positive = np.arange(len(crops)) % (1 + _NEGATIVES) == 0
    steps = (
        rng.uniform(_NEAR, 1.3 * REACH, len(crops))
        * np.exp(2j * np.pi * rng.random(len(crops)))
        * ~positive
    )
    middles = np.rint(places[crops] + np.column_stack([steps.real, steps.imag]))
    return np.column_stack([crops, middles.clip(REACH, size - REACH - 1).astype(int)]), positive


def _scoring(
    asm: Asm, faces: Faces, non_faces: list[Pixels], rng: np.random.Generator, progress: Progress
) -> Floats:
    progress("Calibrating the score", 0, None)
    faces = faces.take(rng.permutation(len(faces.images))[:_SCORED])
    tiles = [non_faces[i] for i in rng.permutation(len(non_faces))[: len(faces.images) // 2]]
    boxes = np.concatenate([face_boxes(faces.points), non_face_boxes(tiles)])
    boxes = jittered(boxes, np.full(len(boxes), 0.7), rng)
    pictures = (Picture.of(np.ascontiguousarray(image)) for image in faces.images + tiles)
    found = [asm.align(picture, box[None]) for picture, box in zip(pictures, boxes, strict=True)]
    of_faces = found[: len(faces.images)]
    points = np.concatenate([alignment.state.points(asm.shape_model) for alignment in of_faces])
    right = np.r_[relative_errors(points, faces.points) < FAILURE, np.zeros(len(tiles), bool)]
    scores = np.concatenate([alignment.scores for alignment in found])
    return calibrate_score(
        (logit(scores) - _TYPICAL_SCORING[1]) / _TYPICAL_SCORING[0], np.where(right, 1, -1)
    )
