"""What is wrong with labels, found before any training."""

import logging

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Floats, Integers
from pifa.errors import DataError, listing
from pifa.geometry.fitting import MIN_POINTS, Fit, Labelling, fit_faces, unfit_faces
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_sides
from pifa.model import Model
from pifa.readers.labels.labels import MAX_POINTS, Labels

log = logging.getLogger(__name__)

MIN_FACES = 20
_TOO_FEW = f"has fewer than {MIN_POINTS} distinct points"
_LOOKED_AT = 30  # photos in which the labels are held against the faces that a model finds
_MAX_POINT_RESIDUAL = 40.0  # more than a scream moves the chin


def check_counts(labels: Labels, scheme: Scheme | None, source: str) -> None:
    count = labels.points.shape[1]
    if scheme and len(scheme) != count:
        raise DataError(
            f"{labels.places[0]}: has {count} points, but {scheme.name} has {len(scheme)}"
        )
    if not MIN_POINTS <= count <= MAX_POINTS:
        raise DataError(
            f"{source}: has {count} points a face, and training needs {MIN_POINTS} to {MAX_POINTS}"
        )
    if len(labels) < MIN_FACES:
        raise DataError(
            f"{source}: has {len(labels)} faces, and training needs {MIN_FACES} or more"
        )
    names = scheme.names if scheme else labels.names or range(count)
    never = np.flatnonzero(np.isnan(labels.points[..., 0]).all(axis=0))
    DataError.raise_any([f"{source}: point {names[i]} is never labelled" for i in never])


def find_faults(
    labels: Labels, scheme: Scheme, model: ShapeModel, labelling: Labelling, fit: Fit
) -> dict[int, str]:
    """Why each face that cannot be used cannot."""
    unfit = np.flatnonzero(unfit_faces(model, fit))
    swapped = ~unfit_faces(model, fit_faces(labelling, labels.points[unfit][:, scheme.mirror]))
    faults = {}
    for i, is_swapped in zip(unfit.tolist(), swapped, strict=True):
        if not fit.state.known[i]:
            faults[i] = _TOO_FEW
        else:
            faults[i] = "left and right are swapped" if is_swapped else "no face fits its points"
    return faults


def without_stray_points(labels: Labels, scheme: Scheme, fit: Fit, kept: Integers) -> Floats:
    """The points, less those that are far from where the rest of their face puts them."""
    stray = np.linalg.norm(fit.residuals, axis=2) > _MAX_POINT_RESIDUAL
    lines = [
        f"{labels.places[i]}: {', '.join(np.compress(stray[i], scheme.names))}"
        for i in kept
        if stray[i].any()
    ]
    if lines:
        log.warning(
            "Leaving out points that lie far from the rest of their face:%s", listing(lines)
        )
    return np.where(stray[..., None], np.nan, labels.points)


def usable_faces(labels: Labels, faults: dict[int, str]) -> Integers:
    """The faces without a fault. The others are listed, and too many of them are an error."""
    kept = np.setdiff1d(np.arange(len(labels)), [*faults])
    lines = listing([f"{labels.places[i]}: {faults[i]}" for i in sorted(faults)])
    # A few points leave many profiles with too few, and that is no sign of a fault in the rest.
    wrong = sum(fault != _TOO_FEW for fault in faults.values())
    if len(kept) < max(MIN_FACES, wrong):
        raise DataError(f"only {len(kept)} of {len(labels)} faces can be used:{lines}")
    if faults:
        log.warning("Leaving out %d of %d faces:%s", len(faults), len(labels), lines)
    return kept


def check_on_faces(labels: Labels, boxes: Floats, teacher: Model) -> None:
    """Refuse labels that make good faces, but not where the photos show theirs."""
    aligner, agreeing, astray = Aligner(teacher), 0, []
    chosen = np.arange(0, len(labels), len(labels) // _LOOKED_AT + 1)
    for pixels, faces in labels.take(chosen).photos():
        box = boxes[face := chosen[faces[0]]]
        (there,) = aligner(pixels, [box])
        if there.score > 0.5 and np.abs(there.box - box).mean() < 0.12 * box_sides(box):
            agreeing += 1
        elif aligner(pixels):  # otherwise the image is not of a kind that the model knows
            astray.append(labels.places[face])
    if len(astray) >= max(2 * agreeing, len(chosen) / 2):
        raise DataError(
            "the points do not lie on the faces in the photos. Were those resized, cropped or "
            f"renamed after labelling? See:{listing(astray[:3])}"
        )
