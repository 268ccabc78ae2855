"""From labels and photos to small images of faces with 3D labels."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Pixels
from pifa.cascade.cascade import Cascade
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import best_labelling, fit_faces, with_built_in
from pifa.geometry.shape_model import ShapeModel, built_in_part
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.visibility import turned_logits
from pifa.geometry.windows import face_boxes, near_boxes
from pifa.imaging.picture import Picture
from pifa.model import Model
from pifa.readers.labels.labels import Labels
from pifa.training.data import checks
from pifa.training.data.cutting import Cutout, cut_out, random_non_faces
from pifa.training.data.faces import Faces
from pifa.training.data.training_set import PlacedScheme
from pifa.training.progress import Progress

_NON_FACES = 2000  # about so many are tried in all, however many photos there are
_GUIDE_NOISE = 10.0  # mm: a model's points count for little beside a label, but fill in for none
_GUIDE_MIN_SCORE = 0.5
_REFITS = 2  # a fit from an earlier one takes only a few steps, and the guide may move it far


class Prepared(NamedTuple):
    placed: PlacedScheme
    labels: Labels
    """Of the faces that can be used."""
    faces: Faces
    """The same faces, in the same order."""
    non_faces: list[Pixels]


class _Photos(NamedTuple):
    """What is kept of the photos. Faces are keyed by their index among the labels."""

    cutouts: dict[int, Cutout]
    faults: dict[int, str]
    non_faces: list[Pixels]


class _Hidden(NamedTuple):
    """As in `Faces`."""

    turned: Floats
    covered: Floats


def prepare(
    labels: Labels,
    placed: PlacedScheme,
    teacher: Model,
    progress: Progress,
    rng: np.random.Generator,
) -> Prepared:
    """Fit the labels (PIFA, Eq. 5), leave out those that are wrong, and cut the faces out."""
    model = placed.shape_model
    labelling = best_labelling(model, labels.points, placed.noise)
    progress("Fitting the labels", 0, None)
    fit = fit_faces(labelling, labels.points)
    faults = checks.find_faults(labels, placed.scheme, model, labelling, fit)
    boxes = face_boxes(fit.state.points(model))
    photos = _read_photos(labels, boxes, set(faults), progress, rng)

    kept = checks.usable_faces(labels, faults | photos.faults)
    checks.check_on_faces(labels.take(kept), boxes[kept], teacher)
    points = checks.without_stray_points(labels, placed.scheme, fit, kept)
    jaw = sliding_points(model.paths)
    if jaw.any() and not sliding_points(labelling.paths).any():
        # These labels are fixed on the head, so they say nothing of the outline. Nor do they
        # follow the convention that gave the other points their offsets.
        points[:, jaw] = np.nan
        offsets = model.contour_offsets * jaw[:, None]
        placed = placed._replace(shape_model=model._replace(contour_offsets=offsets))

    numbers = {group: i for i, group in enumerate(dict.fromkeys(labels.groups))}
    labels, cutouts = labels.take(kept), [photos.cutouts[i] for i in kept]
    faces = _in_cutouts(cutouts, labels, points[kept], fit.state[kept], model, numbers)
    return Prepared(placed, labels, faces, photos.non_faces)


def refitted_with_guide(prepared: Prepared, guide: Cascade) -> Prepared:
    """Fit the faces again, to their labels and to the built-in points that a cascade finds.

    A few labelled points leave much of a head's pose and shape open. A network that learned such
    a fit would lose what it knows of them.
    """
    faces, model, guesses = prepared.faces, prepared.placed.shape_model, []
    for image, box in zip(faces.images, face_boxes(faces.points), strict=True):
        alignment = guide.align(Picture.of(image), box[None])
        guess = built_in_part(alignment.state.points(guide.shape_model))
        guesses.append(np.where(alignment.scores > _GUIDE_MIN_SCORE, guess, np.nan))

    labelling = best_labelling(model, faces.contour_points, prepared.placed.noise)
    labelling = with_built_in(labelling, model, _GUIDE_NOISE)
    points = np.hstack([faces.contour_points, np.concatenate(guesses)])
    state = faces.state(model)
    for _ in range(_REFITS):
        state = fit_faces(labelling, points, state).state

    projection, shapes, failed = state.projection, model.shapes(state.coefficients), ~state.known
    projection[failed], shapes[failed] = faces.projection[failed], faces.shapes[failed]
    hidden = _hidden(model, projection, shapes, prepared.labels)
    faces = faces._replace(projection=projection, shapes=shapes, **hidden._asdict())
    return prepared._replace(faces=faces)


def _read_photos(
    labels: Labels, boxes: Floats, skipped: set[int], progress: Progress, rng: np.random.Generator
) -> _Photos:
    """Read one photo at a time, and keep only small parts of it."""
    photos = _Photos(cutouts={}, faults={}, non_faces=[])
    for done, (pixels, faces) in enumerate(labels.photos()):
        progress("Reading the photos", done / len(labels), None)
        for i in set(faces) - skipped:
            if fault := checks.fault_of_box(boxes[i], pixels):
                photos.faults[i] = fault
            else:
                photos.cutouts[i] = cut_out(pixels, boxes[i])
        attempts = rng.poisson(_NON_FACES / len(labels))
        photos.non_faces.extend(random_non_faces(pixels, boxes[faces], attempts, rng))
    return photos


def _in_cutouts(
    cutouts: list[Cutout],
    labels: Labels,
    points: Floats,
    state: FaceState,
    model: ShapeModel,
    photo_numbers: dict[object, int],
) -> Faces:
    """The faces, with their points, pose and box moved from their photos into their cutouts."""
    corners = np.array([cutout.corner for cutout in cutouts])
    zooms = np.array([cutout.zoom for cutout in cutouts])

    def moved(points: Floats) -> Floats:
        return np.asarray((points - corners[:, None]) * zooms[:, None, None])

    # A box that is not round the face, such as COCO's round the whole person, is of no use.
    is_face_box = near_boxes(labels.boxes, face_boxes(state.points(model)))
    boxes = np.where(is_face_box[:, None], labels.boxes, np.nan)
    shapes = model.shapes(state.coefficients)
    hidden = _hidden(model, state, shapes, labels)
    images = [cutout.image for cutout in cutouts]
    projection = state.projection.shifted(-corners).zoomed(zooms)
    return Faces.unlabelled(images, projection, shapes, model.landmarks)._replace(
        contour_points=moved(points),
        turned=hidden.turned,
        covered=hidden.covered,
        boxes=moved(boxes.reshape(-1, 2, 2)).reshape(-1, 4),
        photos=np.array([photo_numbers[group] for group in labels.groups]),
    )


def _hidden(model: ShapeModel, projection: Projection, shapes: Floats, labels: Labels) -> _Hidden:
    """Why each point is hidden, from the fitted head and from the labels' marks.

    A point that is marked as hidden is covered if it still has a position, and else turned away.
    """
    is_marked, has_position = labels.visible < 0.5, np.isfinite(labels.points[..., 0])
    heads = zip(shapes, projection.rotation, strict=True)
    logits = np.array([turned_logits(shape, rotation, model.normals) for shape, rotation in heads])
    turned = (logits[:, : model.landmarks] > 0) | (is_marked & ~has_position)
    return _Hidden(turned.astype(float), np.where(has_position & ~turned, is_marked, np.nan))
