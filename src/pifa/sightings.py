"""Faces together with the model's own state for each, which a tracker goes on from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.cascade.measure import measure, whole_details
from pifa.cascade.regressor import COVERED, DETAILS, TURNED, Estimate, Update
from pifa.detection.overlap import find_leaders
from pifa.errors import ModelError
from pifa.face import ARRAYS, Face, Pose
from pifa.geometry.fitting import tracked_labelling
from pifa.geometry.scheme import BUILT_IN, Scheme
from pifa.geometry.shape_model import synthesize
from pifa.geometry.visibility import turned_logits
from pifa.geometry.windows import box_centres, box_sides, tight_boxes
from pifa.imaging.picture import Picture
from pifa.model import Model

_HOPELESS = 0.02  # a candidate that any layer scores lower is not worth the next layer's time
_WILD = 1e12  # pixels: far beyond any box that is let in
_MIDDLE_OF_HEAD, _HEAD_RADIUS = np.array([0.0, -20, 55, 1]), 90  # mm in the shape model's frame
_PART, _SURE = 0.75, 0.96  # the share of a face's size; a score
_BATCH = 16  # faces a pass: their activations still fit the cache


class Sighting(NamedTuple):
    face: Face
    projection: Floats
    """(2,4)"""
    coefficients: Floats
    """(K,)"""
    details: Floats
    """(N,DETAILS)"""


def measured(
    model: Model,
    picture: Picture,
    projection: Floats,
    coefficients: Floats,
    details: Floats,
    score: float,
) -> Sighting:
    mean, basis, normals, paths, offsets = model.core.shape_model
    size, count, tracked = picture.pixels.shape[:2], len(paths), details
    if len(normals) > count:
        labelling = tracked_labelling(model.core.shape_model)
        paths, offsets = labelling.paths, labelling.offsets
        tracked = np.zeros((len(normals), DETAILS))
        head = synthesize(mean, basis, coefficients, len(normals))
        tracked[:, TURNED], tracked[:, COVERED] = turned_logits(head, projection, normals), -np.inf
        tracked[:count] = details
    found = measure(projection, coefficients, tracked, mean, basis, paths, offsets, count, *size)
    face = Face(*found[:7], Pose(*found[7:]), score, model.scheme)
    if len(normals) > count:
        arrays = {name: getattr(face, name) for name in ARRAYS if name != "box"}
        framing = {name: array[count:] for name, array in arrays.items()}
        box, scheme = tight_boxes(framing["points"]), Scheme.built_in(BUILT_IN)
        built_in = replace(face, **framing, box=box, scheme=scheme)
        face = replace(face, **{name: array[:count] for name, array in arrays.items()})
        face.built_in = built_in
    x0, y0, x1, y1 = face.box.tolist()
    if not (0 < max(x1 - x0, y1 - y0) < _WILD and 0 <= score <= 1 and abs(x0) + abs(y0) < _WILD):
        raise ModelError("the model is damaged: it gives points that no face has")
    return Sighting(face, projection, coefficients, details)


def from_boxes(
    model: Model, picture: Picture, boxes: Floats, yaws: Floats | None = None
) -> dict[int, Sighting]:
    """By the index of their box. A detector's candidates, which have `yaws`, may be dropped."""
    found = {}
    for first in range(0, len(boxes), _BATCH):
        own = slice(first, first + _BATCH)
        hints = (None, 0.0) if yaws is None else (yaws[own], _HOPELESS)
        estimate, update, kept = model.core.align(picture, boxes[own], *hints)
        for i, sighting in zip(kept, _each(model, picture, estimate, update), strict=True):
            found[first + i] = sighting
    return found


def followed(
    model: Model, picture: Picture, projections: Floats, coefficients: Floats
) -> list[Sighting]:
    """One for each of the faces that an earlier frame showed with these parameters."""
    return _each(model, picture, *model.core.follow(picture, projections, coefficients))


def distinct(sightings: list[Sighting]) -> list[Sighting]:
    """Largest first. Of several that have settled on one face, the earliest stays."""
    if len(sightings) < 2:
        return sightings
    boxes = np.array([sighting.face.box for sighting in sightings])
    sides = box_sides(boxes)
    leaders = find_leaders(np.column_stack([box_centres(boxes), sides]), True)
    return [sightings[i] for i in np.argsort(-sides) if leaders[i] == i]


def without_parts(sightings: list[Sighting]) -> list[Sighting]:
    """Less what is only an ear, an eye or some hair: small, in doubt, and on a surer head."""
    if len(sightings) < 2:
        return sightings
    heads = np.array([own.projection @ _MIDDLE_OF_HEAD for own in sightings])
    scales = np.array([np.linalg.norm(own.projection[0, :3]) for own in sightings])
    scores = np.array([own.face.score for own in sightings])

    def is_part(i: int) -> bool:
        apart = np.linalg.norm(heads - sightings[i].projection[:, 3], axis=1)
        larger = scales[i] < _PART * scales
        return bool(((apart < _HEAD_RADIUS * scales) & larger & (scores[i] < scores)).any())

    return [own for i, own in enumerate(sightings) if scores[i] > _SURE or not is_part(i)]


def _each(model: Model, picture: Picture, estimate: Estimate, update: Update) -> list[Sighting]:
    projections, coefficients, _, _ = estimate
    details = whole_details(model.core.shape_model, estimate, update.details)
    return [
        measured(model, picture, projections[i], coefficients[i], details[i], score)
        for i, score in enumerate(update.scores.tolist())
    ]
