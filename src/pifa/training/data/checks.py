"""What is wrong with labels, found before any training."""

import logging

import numpy as np

from pifa.aligner import Aligner
from pifa.arrays import Floats, Integers, Pixels
from pifa.errors import DataError, listing
from pifa.geometry.fitting import MIN_POINTS, Fit, Labelling, fit_faces, unfit_faces
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import box_centres, box_sides
from pifa.model import Model
from pifa.readers.labels.labels import MAX_POINTS, Labels
from pifa.training.data.cutting import SMALLEST_FACE

log = logging.getLogger(__name__)

MIN_FACES = 20
_TOO_FEW = f"has fewer than {MIN_POINTS} distinct points"
_MAX_POINT_RESIDUAL = 40.0  # mm, which is more than a scream moves the chin
_LARGEST_FACE = 3  # in multiples of the photo's longer side, as a close-up shows only a part
# In so many photos a model aligns a face from the labels' box. It agrees with them if it is sure
# of a face there, and if the edges of that face's box are within this share of their side.
_COMPARED_PHOTOS, _MIN_SCORE, _MAX_BOX_ERROR = 30, 0.5, 0.12
_EXAMPLES = 3


def check_counts(labels: Labels, scheme: Scheme | None, source: str) -> None:
    """Refuse too few faces, a wrong number of points, and a point that is never labelled."""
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
    """The index of each face that the model does not fit, with the likely cause."""
    unfit = np.flatnonzero(unfit_faces(model, fit))
    swapped = ~unfit_faces(model, fit_faces(labelling, labels.points[unfit][:, scheme.mirror]))
    faults = {}
    for i, is_swapped in zip(unfit.tolist(), swapped, strict=True):
        if not fit.state.known[i]:
            faults[i] = _TOO_FEW
        else:
            faults[i] = "left and right are swapped" if is_swapped else "no face fits its points"
    return faults


def fault_of_box(box: Floats, photo: Pixels) -> str | None:
    """Why a face with this box cannot be one in the photo, or None if it can."""
    (x, y), side = box_centres(box), box_sides(box)
    height, width = photo.shape[:2]
    if side < SMALLEST_FACE:
        return f"the face is only {side:.2g} pixels high. Are the points in pixels?"
    if not (0 <= x < width and 0 <= y < height and side < _LARGEST_FACE * max(height, width)):
        return f"the face, at ({x:.0f}, {y:.0f}), is not within its {width} x {height} image"
    return None


def without_stray_points(labels: Labels, scheme: Scheme, fit: Fit, kept: Integers) -> Floats:
    """The points, with NaN for those that are far from where the rest of their face puts them."""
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
    kept = np.setdiff1d(np.arange(len(labels)), list(faults))
    lines = listing([f"{labels.places[i]}: {faults[i]}" for i in sorted(faults)])
    # If most faces are wrong, the others cannot be trusted. Too few points are not wrong, though:
    # in a scheme of few points, many profiles have too few.
    wrong = sum(fault != _TOO_FEW for fault in faults.values())
    if len(kept) < max(MIN_FACES, wrong):
        raise DataError(f"only {len(kept)} of {len(labels)} faces can be used:{lines}")
    if faults:
        log.warning("Leaving out %d of %d faces:%s", len(faults), len(labels), lines)
    return kept


def check_on_faces(labels: Labels, boxes: Floats, teacher: Model) -> None:
    """Refuse labels that have the shape of faces, but lie beside the faces in the photos."""
    aligner, agreeing, misplaced = Aligner(teacher), 0, []
    sample = np.arange(0, len(labels), len(labels) // _COMPARED_PHOTOS + 1)
    for pixels, faces in labels.take(sample).photos():
        index = sample[faces[0]]
        box = boxes[index]
        (face,) = aligner(pixels, [box])
        box_error = np.abs(face.box - box).mean()
        if face.score > _MIN_SCORE and box_error < _MAX_BOX_ERROR * box_sides(box):
            agreeing += 1
        elif aligner(pixels):  # With no face anywhere, the image is just of an unusual kind.
            misplaced.append(labels.places[index])
    if len(misplaced) >= max(2 * agreeing, len(sample) / 2):
        raise DataError(
            "the points do not lie on the faces in the photos. Were those resized, cropped or "
            f"renamed after labelling? See:{listing(misplaced[:_EXAMPLES])}"
        )
