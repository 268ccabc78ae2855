"""A shape model from the user's 3D landmarks (PIFA, section 3.1)."""

import logging
from typing import NamedTuple

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.errors import DataError, listing
from pifa.geometry.contour import fixed_paths, sliding_points
from pifa.geometry.scheme import STEADY_POINTS, Scheme
from pifa.geometry.shape_model import ShapeModel, build_shape_model, superimpose
from pifa.geometry.surface import nearest_normals
from pifa.training.data.symmetry import MIRROR, infer_mirror
from pifa.training.data.training_set import PlacedScheme

log = logging.getLogger(__name__)

MIN_HEADS = 5
_MIN_MATCHES = 4  # three points could not tell a head from its mirror image
_MIN_STEADY_MATCHES = 8
_MAX_MISFIT = 12.0  # mm: the matched points' mean distance from the built-in head's
_POSE_FREEDOMS = 7  # a shift, a turn and a scale, which superimposing takes out of the shapes


class Heads(NamedTuple):
    """The 3D landmarks of n heads, in any unit and orientation."""

    points: Floats
    """(n,N,3)"""
    places: list[str]
    """Where each head comes from, for messages."""
    normals: Floats | None = None
    """(n,N,3). Without them the built-in head's serve, and the axes may be of either hand."""


class BuiltShapes(NamedTuple):
    placed: PlacedScheme
    heads_used: int


class _Matches(NamedTuple):
    """Points of the user's scheme, and the built-in points that they are the same as."""

    points: Integers
    built_in: Integers


class _Superimposed(NamedTuple):
    """n heads in the built-in head's frame."""

    points: Floats
    """(n,N,3) millimetres."""
    rotations: Floats
    """(n,3,3): what took them there."""
    misfits: Floats
    """(n,): the matched points' mean distance from the built-in head's."""


def model_of_heads(heads: Heads, scheme: Scheme, built_in: PlacedScheme, modes: int) -> BuiltShapes:
    """Build a shape model of up to `modes` modes. Heads that are like no head are left out."""
    count, reference = len(scheme), built_in.shape_model
    matches = _checked_matches(heads, scheme)
    upright = _superimposed(heads, matches, reference)
    usable = _usable(upright.misfits, heads.places)
    samples = upright.points[usable]
    mean = samples.mean(axis=0)
    if not scheme.mirror_pairs and (twins := infer_mirror(mean)) is not None:
        scheme = scheme.with_mirror(twins)

    if heads.normals is None:
        normals = nearest_normals(mean)
        normals[matches.points] = reference.normals[matches.built_in]
    else:
        normals = (heads.normals @ upright.rotations.mT)[usable].mean(axis=0)

    # Every model tracks the built-in points. If the heads lack them, the mean head's stand in.
    if scheme != built_in.scheme:
        built_in_points = np.tile(reference.mean[reference.built_in], (len(samples), 1, 1))
        samples = np.hstack([samples, built_in_points])
        normals = np.concatenate([normals, reference.normals])

    mean_head = reference._replace(mean=samples.mean(axis=0), normals=normals)
    if (mirror := PlacedScheme(scheme, mean_head).mirror) is not None:
        samples = np.concatenate([samples, samples[:, mirror] * MIRROR])
        normals = normals + normals[mirror] * MIRROR

    samples, paths = _with_jaw_paths(samples, count, matches, reference)
    modes = min(modes, len(samples) - 1, 3 * count - _POSE_FREEDOMS)
    normals = np.tile(normals, (len(samples), 1, 1))
    model = build_shape_model(samples, normals, paths, _steady_points(matches), modes)
    model = model._replace(contour_offsets=np.zeros((count, 3))).checked(count)
    return BuiltShapes(PlacedScheme(scheme, model), int(usable.sum()))


def _checked_matches(heads: Heads, scheme: Scheme) -> _Matches:
    if heads.points.shape[1] != len(scheme):
        raise DataError(
            f"{heads.places[0]}: has {heads.points.shape[1]} points, "
            f"but the scheme {scheme.name} has {len(scheme)}. Give --scheme"
        )
    matches = scheme.built_in_points
    if len(matches) < _MIN_MATCHES:
        raise DataError(
            f"the scheme must match {_MIN_MATCHES} or more points to built-in ones, "
            "to tell which way a head faces"
        )
    return _Matches(points=np.array(list(matches)), built_in=np.array(list(matches.values())))


def _superimposed(heads: Heads, matches: _Matches, reference: ShapeModel) -> _Superimposed:
    """Bring the heads onto the built-in one, with the z axis reversed if that fits most better."""
    matched = matches.points
    target = np.zeros(heads.points.shape[1:])
    target[matched] = reference.mean[matches.built_in]
    trials = []
    for z_sign in (1, -1) if heads.normals is None else (1,):
        with np.errstate(all="ignore"):  # A head whose points coincide gets NaN, and is left out.
            points, rotations = superimpose(heads.points * (1, 1, z_sign), target, matched)
        misfits = np.linalg.norm(points[:, matched] - target[matched], axis=2).mean(axis=1)
        trials.append(_Superimposed(points, rotations, np.nan_to_num(misfits, nan=np.inf)))
    return min(trials, key=lambda trial: np.median(trial.misfits))


def _usable(misfits: Floats, places: list[str]) -> Flags:
    usable = misfits < _MAX_MISFIT
    unfit = listing([f"{places[i]}: is like no head" for i in np.flatnonzero(~usable)])
    if usable.sum() < MIN_HEADS:
        raise DataError(
            f"only {usable.sum()} heads can be used, and a shape model needs {MIN_HEADS}{unfit}"
        )
    if unfit:
        log.warning("Leaving out %d of %d heads:%s", (~usable).sum(), len(usable), unfit)
    return usable


def _with_jaw_paths(
    samples: Floats, landmarks: int, matches: _Matches, reference: ShapeModel
) -> tuple[Floats, Integers]:
    """The samples followed by the points that the jaw slides over, and `ShapeModel.paths`.

    Landmarks say nothing of the cheeks. So a jaw point gets the built-in path across the cheek,
    shifted to start from it.
    """
    paths = fixed_paths(np.arange(landmarks), reference.paths.shape[1])
    on_jaw = sliding_points(reference.paths)[matches.built_in]
    for point, match in zip(matches.points[on_jaw], matches.built_in[on_jaw], strict=True):
        cheek = reference.mean[reference.paths[match, 1:]] - reference.mean[match]
        paths[point, 1:] = samples.shape[1] + np.arange(len(cheek))
        samples = np.hstack([samples, samples[:, point, None] + cheek])
    return samples, paths


def _steady_points(matches: _Matches) -> Integers:
    """The matched points that expressions leave in place, if those are enough to align by."""
    steady = matches.points[np.isin(matches.built_in, STEADY_POINTS)]
    return steady if len(steady) >= _MIN_STEADY_MATCHES else matches.points
