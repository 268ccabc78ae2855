"""Find a shape model and a scheme for the user's labels."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, Pixels
from pifa.errors import DataError
from pifa.geometry.fitting import best_labelling, fit_faces, labelling_of, unfit_faces
from pifa.geometry.scheme import BUILT_IN, BUILT_IN_COUNT, Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.geometry.windows import box_centres, box_sides, face_boxes, square_boxes
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.readers.labels.labels import Labels
from pifa.training.data.placing import (
    Placement,
    extended_model,
    infer_mirror,
    is_symmetric,
    place_points,
    symmetric,
)

log = logging.getLogger(__name__)

_SAMPLE = 400  # faces that the points are placed by
_LEAST_SEEN = 3
_MAX_SCATTER, _MAX_GAP = 12.0, 25.0  # mm: of a point's labels; from a point to its match
_LEAST_MATCHES = 8  # from so many, the labels alone give each face's pose


class Layout(NamedTuple):
    """A scheme, and where its points lie on the head."""

    scheme: Scheme
    model: ShapeModel
    noise: Floats | None = None
    """(N,), as in `Labelling`, where it has been measured."""

    @property
    def mirror(self) -> Integers | None:
        """(T,): each tracked point's twin. None where a mirrored face has other points."""
        count, mirror = len(self.scheme), self.scheme.mirror
        if self.model.tracked > count:
            mirror = np.r_[mirror, count + Scheme.built_in(BUILT_IN).mirror]
        return mirror if is_symmetric(self.model.mean[: len(mirror)], mirror) else None


def find_layout(labels: Labels, scheme: Scheme | None, teacher: Model) -> Layout:
    """`teacher` is in the built-in scheme. It shows where the faces are, if the labels cannot."""
    built_in, count = teacher.shape_model, labels.points.shape[1]
    sample = labels.take(_sample(labels.points))
    if scheme == teacher.scheme or (scheme is None and suits(built_in, sample)):
        log.info("The points are the usual 68 (%s).", BUILT_IN)
        return Layout(teacher.scheme, built_in)

    known = dict(scheme.matches) if scheme else {}
    if len(known) >= _LEAST_MATCHES:
        matched = np.full((len(sample), BUILT_IN_COUNT, 2), np.nan)
        matched[:, [*known.values()]] = sample.points[:, [*known]]
        state = fit_faces(labelling_of(built_in), matched).state
    else:
        state = _find_faces(sample, teacher)
    found = state.known
    names = scheme.names if scheme else labels.names or tuple(map(str, range(count)))
    seen = np.isfinite(sample.points[found, :, 0]).sum(axis=0)
    if found.sum() < _LEAST_SEEN:
        raise DataError(
            f"no face was found at the points of {labels.places[0]} or the others. Are they x and "
            f"y, in pixels? For images unlike photos, give a scheme with {_LEAST_MATCHES} matches"
        )
    if seen.min() < _LEAST_SEEN:
        raise DataError(
            f"point {names[seen.argmin()]} is labelled on only {seen.min()} usable faces"
        )

    placement = place_points(built_in, state[found], sample.points[found], known)
    _check_placement(placement, known, names, teacher.scheme)
    places = built_in.mean[placement.anchors] + placement.offsets
    mirror = scheme.mirror if scheme and scheme.mirror_pairs else infer_mirror(places)
    if mirror is not None and not is_symmetric(places, mirror):
        point = np.linalg.norm(places - places[mirror] * (-1, 1, 1), axis=1).argmax()
        raise DataError(
            f"the scheme's mirror pairs do not suit the labels: the mirror image of {names[point]} "
            f"is not {'itself' if mirror[point] == point else names[mirror[point]]}"
        )
    if mirror is not None:
        placement = symmetric(placement, built_in, teacher.scheme.mirror, mirror)
    matches = placement.matches(built_in) | known
    own = {built_in_point: point for point, built_in_point in matches.items()}
    edges = tuple((own[a], own[b]) for a, b in teacher.scheme.edges if a in own and b in own)
    scheme = scheme or Scheme("inferred", names, (), ())
    whole = replace(scheme, edges=scheme.edges or edges, matches=tuple(sorted(matches.items())))
    whole = whole if mirror is None else whole.with_mirror(mirror)
    log.info("%s", describe(whole, teacher.scheme, placement.anchors, placement.offsets))
    return Layout(whole, extended_model(built_in, placement), np.clip(1.3 * placement.noise, 2, 10))


def _check_placement(
    placement: Placement, known: dict[int, int], names: tuple[str, ...], built_in: Scheme
) -> None:
    if np.median(placement.noise) > _MAX_SCATTER:
        raise DataError("the points keep to no place on the faces. Are they x and y, in one order?")
    gaps = np.linalg.norm(placement.offsets, axis=1)
    DataError.raise_any(
        [
            f"the scheme matches {names[point]} to {built_in.names[match]}, but it lies "
            f"{gaps[point]:.0f} mm from there. Left and right are the subject's"
            for point, match in known.items()
            if gaps[point] > _MAX_GAP
        ]
    )


def suits(model: ShapeModel, labels: Labels) -> bool:
    """Whether the labels are of this model's points, in its order."""
    if labels.points.shape[1] != model.landmarks:
        return False
    points = labels.points[:: len(labels) // 100 + 1]
    fit = fit_faces(best_labelling(model, points), points)
    misses = np.ma.median(np.ma.masked_invalid(np.linalg.norm(fit.residuals, axis=2)), axis=0)
    return bool(unfit_faces(model, fit).mean() < 0.5 and misses.max() < _MAX_SCATTER)


def describe(scheme: Scheme, built_in: Scheme, anchors: Integers, offsets: Floats) -> str:
    width, matches = max(map(len, (*scheme.names, "Point"))) + 2, dict(scheme.matches)
    lines = [f"The scheme:\n  {'Point':<{width}}{'Mirror':<{width + 1}}Built-in point"]
    for i, (name, twin) in enumerate(zip(scheme.names, scheme.mirror, strict=True)):
        near = f"none: {np.linalg.norm(offsets[i]):.0f} mm from {built_in.names[anchors[i]]}"
        match = built_in.names[matches[i]] if i in matches else near
        lines.append(
            f"  {name:<{width}}{scheme.names[twin] if twin != i else '-':<{width + 1}}{match}"
        )
    return "\n".join(lines)


def _sample(points: Floats) -> Integers:
    """Faces from all through the set, and some of each point, however rarely it is labelled."""
    labelled = [np.flatnonzero(np.isfinite(column))[:20] for column in points[..., 0].T]
    return np.unique(
        np.concatenate([np.arange(0, len(points), len(points) // _SAMPLE + 1), *labelled])
    )


def _find_faces(labels: Labels, teacher: Model) -> FaceState:
    """The state that the teacher finds for each face, or NaN."""
    state = FaceState.unknown(len(labels), teacher.shape_model.modes)
    for pixels, faces in labels.photos():
        for i in faces:
            points = labels.points[i, np.isfinite(labels.points[i, :, 0])]
            if len(points) and (found := _find_face(pixels, points, teacher)) is not None:
                state[i] = found
    return state


def _find_face(pixels: Pixels, points: Floats, teacher: Model) -> FaceState | None:
    """The points may span the face, or only a part of it."""
    picture, cascade = Picture.of(pixels), teacher.cascade
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    side = max(np.ptp(points, axis=0).max(), 8)
    guesses = square_boxes(centre, side * np.array([1, 2.0]))
    boxes = np.concatenate([guesses, teacher.detector(picture, max(side * 0.7, 30)).boxes[:30]])
    for _ in range(2):
        alignment = cascade.align(picture, boxes)
        boxes = face_boxes(alignment.state.points(cascade.shape_model))
    sides, apart = box_sides(boxes), np.abs(box_centres(boxes) - centre).max(axis=1)
    scores = alignment.scores * (apart < 0.6 * sides) * (sides > 0.5 * side)
    best = int(scores.argmax())
    return alignment.state[best] if scores[best] > 0.5 else None
