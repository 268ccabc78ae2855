"""Find a scheme and a shape model for the user's labels."""

import logging
from dataclasses import replace

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.errors import DataError
from pifa.geometry.fitting import best_labelling, fit_faces, labelling_of, unfit_faces
from pifa.geometry.scheme import BUILT_IN, BUILT_IN_COUNT, Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.state import FaceState
from pifa.model import Model
from pifa.readers.labels.labels import Labels
from pifa.training.data.locating import locate_faces
from pifa.training.data.placing import Placement, extended_model, place_points, symmetrized
from pifa.training.data.symmetry import MIRROR, infer_mirror, is_symmetric
from pifa.training.data.training_set import PlacedScheme

log = logging.getLogger(__name__)

# The points are placed by a sample of the faces, with some for each point however rare it is.
_SAMPLE, _SAMPLE_OF_EACH_POINT = 400, 20
_SAMPLE_TO_RECOGNISE = 100
_MIN_LABELS = 3  # of a point, to place it
_MAX_SCATTER = 12.0  # mm: labels that scatter more are of no one place on the face
_MAX_MATCH_DISTANCE = 25.0  # mm from a point to the built-in one that the scheme says it is
_MATCHES_FOR_POSE = 8  # with so many matched points, the labels alone give each face's pose
# The fit's noise is a little more than the scatter that is measured here, and within limits in
# millimetres, so that no point is either trusted blindly or ignored.
_NOISE_PER_SCATTER, _NOISE_RANGE = 1.3, (2, 10)


def place_scheme(labels: Labels, scheme: Scheme | None, teacher: Model) -> PlacedScheme:
    """Find where the labels' points lie on the head, and complete or infer their scheme.

    `teacher` is in the built-in scheme. It gives the shape model that the points are placed on,
    and finds the faces' poses if the scheme matches too few points for the labels to tell them.
    """
    built_in, sample = teacher.shape_model, labels.take(_sample(labels.points))
    if scheme == teacher.scheme or (scheme is None and suits(built_in, sample)):
        log.info("The points are the usual 68 (%s).", BUILT_IN)
        return PlacedScheme(teacher.scheme, built_in)
    if scheme is None:
        names = labels.names or tuple(map(str, range(labels.points.shape[1])))
        scheme = Scheme("inferred", names, edges=(), mirror_pairs=())

    known = dict(scheme.matches)
    state = _pose_and_shape(sample, known, teacher)
    points = sample.points[state.known]
    _check_enough_labels(points, scheme, labels.places[0])
    placement = place_points(built_in, state[state.known], points, known)
    _check_placement(placement, scheme, teacher.scheme)

    if (mirror := _mirror(scheme, placement.places(built_in))) is not None:
        placement = symmetrized(placement, mirror, built_in, teacher.scheme.mirror)
        scheme = scheme.with_mirror(mirror)
    scheme = _with_matches(scheme, placement.matches(built_in) | known, teacher.scheme)
    log.info("%s", _describe(scheme, teacher.scheme, placement))
    noise = np.clip(_NOISE_PER_SCATTER * placement.noise, *_NOISE_RANGE)
    return PlacedScheme(scheme, extended_model(built_in, placement), noise)


def suits(model: ShapeModel, labels: Labels) -> bool:
    """Whether the labels are of this model's points, in its order."""
    if labels.points.shape[1] != model.landmarks:
        return False
    points = labels.points[:: len(labels) // _SAMPLE_TO_RECOGNISE + 1]
    fit = fit_faces(best_labelling(model, points), points)
    scatter = np.ma.median(np.ma.masked_invalid(np.linalg.norm(fit.residuals, axis=2)), axis=0)
    most_fit = unfit_faces(model, fit).mean() < 0.5
    return bool(most_fit and scatter.max() < _MAX_SCATTER)


def _sample(points: Floats) -> Integers:
    spread_out = np.arange(0, len(points), len(points) // _SAMPLE + 1)
    is_labelled = np.isfinite(points[..., 0])
    of_each_point = [np.flatnonzero(column)[:_SAMPLE_OF_EACH_POINT] for column in is_labelled.T]
    return np.unique(np.concatenate([spread_out, *of_each_point]))


def _pose_and_shape(labels: Labels, matches: dict[int, int], teacher: Model) -> FaceState:
    if len(matches) < _MATCHES_FOR_POSE:
        return locate_faces(labels, teacher)
    as_built_in = np.full((len(labels), BUILT_IN_COUNT, 2), np.nan)
    as_built_in[:, list(matches.values())] = labels.points[:, list(matches)]
    return fit_faces(labelling_of(teacher.shape_model), as_built_in).state


def _check_enough_labels(points: Floats, scheme: Scheme, first_place: str) -> None:
    """`points` are those of the faces whose pose was found."""
    if len(points) < _MIN_LABELS:
        raise DataError(
            f"no face was found at the points of {first_place} or the others. Are they x and y, "
            f"in pixels? For images unlike photos, give a scheme with {_MATCHES_FOR_POSE} matches"
        )
    counts = np.isfinite(points[..., 0]).sum(axis=0)
    if counts.min() < _MIN_LABELS:
        raise DataError(
            f"point {scheme.names[counts.argmin()]} is labelled on only {counts.min()} usable faces"
        )


def _check_placement(placement: Placement, scheme: Scheme, built_in: Scheme) -> None:
    if np.median(placement.noise) > _MAX_SCATTER:
        raise DataError("the points keep to no place on the faces. Are they x and y, in one order?")
    distances = np.linalg.norm(placement.offsets, axis=1)
    DataError.raise_any(
        [
            f"the scheme matches {scheme.names[point]} to {built_in.names[match]}, but it lies "
            f"{distances[point]:.0f} mm from there. Left and right are the subject's"
            for point, match in dict(scheme.matches).items()
            if distances[point] > _MAX_MATCH_DISTANCE
        ]
    )


def _mirror(scheme: Scheme, places: Floats) -> Integers | None:
    """The scheme's mirror pairs, which the (N,3) places must bear out, or else inferred ones."""
    if not scheme.mirror_pairs:
        return infer_mirror(places)
    mirror = scheme.mirror
    if not is_symmetric(places, mirror):
        worst = np.linalg.norm(places - places[mirror] * MIRROR, axis=1).argmax()
        twin = "itself" if mirror[worst] == worst else scheme.names[mirror[worst]]
        raise DataError(
            "the scheme's mirror pairs do not suit the labels: the mirror image of "
            f"{scheme.names[worst]} is not {twin}"
        )
    return mirror


def _with_matches(scheme: Scheme, matches: dict[int, int], built_in: Scheme) -> Scheme:
    """If the scheme has no edges, it also gets the built-in ones between its matched points."""
    point_of = {match: point for point, match in matches.items()}
    edges = tuple(
        (point_of[a], point_of[b]) for a, b in built_in.edges if a in point_of and b in point_of
    )
    return replace(scheme, edges=scheme.edges or edges, matches=tuple(sorted(matches.items())))


def _describe(scheme: Scheme, built_in: Scheme, placement: Placement) -> str:
    """A table of each point's twin and its match, for the user to check."""
    width, matches = max(map(len, (*scheme.names, "Point"))) + 2, dict(scheme.matches)
    lines = [f"The scheme:\n  {'Point':<{width}}{'Mirror':<{width + 1}}Built-in point"]
    for point, twin in enumerate(scheme.mirror):
        if point in matches:
            match = built_in.names[matches[point]]
        else:
            distance = np.linalg.norm(placement.offsets[point])
            match = f"none: {distance:.0f} mm from {built_in.names[placement.anchors[point]]}"
        twin_name = "-" if twin == point else scheme.names[twin]
        lines.append(f"  {scheme.names[point]:<{width}}{twin_name:<{width + 1}}{match}")
    return "\n".join(lines)
