"""A shape model from the user's own 3D landmarks (PIFA, section 3.1)."""

import logging

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.errors import DataError, listing
from pifa.geometry.contour import fixed_paths, sliding_points
from pifa.geometry.scheme import STEADY_POINTS, Scheme
from pifa.geometry.shape_model import build_shape_model, superimpose
from pifa.geometry.surface import nearest_normals
from pifa.training.data.matching import Layout
from pifa.training.data.placing import infer_mirror

log = logging.getLogger(__name__)

MIN_HEADS, _LEAST_MATCHES = 5, 4
_MAX_MISFIT = 12.0  # mm: the matched points' mean distance from the built-in head's


def model_of_shapes(
    shapes: Floats,
    places: list[str],
    scheme: Scheme,
    built_in: Layout,
    modes: int,
    measured: Floats | None = None,
) -> tuple[Layout, int]:
    """From (n,N,3) points in any unit, orientation and handedness. Also how many heads it used.

    Without their `measured` (n,N,3) normals, those of the built-in head serve.
    """
    count, usual = len(scheme), built_in.model
    if shapes.shape[1] != count:
        raise DataError(
            f"{places[0]}: has {shapes.shape[1]} points, "
            f"but the scheme {scheme.name} has {count}. Give --scheme"
        )
    matches = [*scheme.built_in_points.items()]
    if len(matches) < _LEAST_MATCHES:
        raise DataError(
            f"the scheme must match {_LEAST_MATCHES} or more points to built-in ones, "
            "to tell which way a head faces"
        )
    own, theirs = np.array(matches).T
    target = np.zeros((count, 3))
    target[own] = usual.mean[theirs]
    handednesses = (1, -1) if measured is None else (1,)
    heads, misfits, turns = min(
        (_placed(shapes * (1, 1, z), target, own) for z in handednesses),
        key=lambda found: np.median(found[1]),
    )
    good = misfits < _MAX_MISFIT
    unfit = listing([f"{places[i]}: is like no head" for i in np.flatnonzero(~good)])
    if good.sum() < MIN_HEADS:
        raise DataError(
            f"only {good.sum()} heads can be used, and a shape model needs {MIN_HEADS}{unfit}"
        )
    if unfit:
        log.warning("Leaving out %d of %d heads:%s", (~good).sum(), len(good), unfit)

    heads, mean = heads[good], heads[good].mean(axis=0)
    if not scheme.mirror_pairs and (twins := infer_mirror(mean)) is not None:
        scheme = scheme.with_mirror(twins)
    normals = nearest_normals(mean)
    normals[own] = usual.normals[theirs]
    if measured is not None:
        normals = (measured @ turns.mT)[good].mean(axis=0)
    if scheme != built_in.scheme:
        heads = np.hstack([heads, np.tile(usual.mean[usual.built_in], (len(heads), 1, 1))])
        normals = np.concatenate([normals, usual.normals])
    mirror = Layout(scheme, usual._replace(mean=heads.mean(axis=0), normals=normals)).mirror
    if mirror is not None:
        heads = np.concatenate([heads, heads[:, mirror] * (-1, 1, 1)])
        normals = normals + normals[mirror] * (-1, 1, 1)

    # A jaw point slides over the built-in cheek, moved to start from it.
    paths = fixed_paths(np.arange(count), usual.paths.shape[1])
    for point, match in np.array(matches)[sliding_points(usual.paths)[theirs]]:
        cheek = usual.mean[usual.paths[match, 1:]] - usual.mean[match]
        paths[point, 1:] = heads.shape[1] + np.arange(len(cheek))
        heads = np.hstack([heads, heads[:, point, None] + cheek])
    modes = min(modes, len(heads) - 1, 3 * count - 7)
    model = build_shape_model(
        heads, np.tile(normals, (len(heads), 1, 1)), paths, _steady(own, theirs), modes
    )
    model = model._replace(contour_offsets=np.zeros((count, 3))).checked(count)
    return Layout(scheme, model), int(good.sum())


def _placed(shapes: Floats, target: Floats, own: Integers) -> tuple[Floats, Floats, Floats]:
    """The heads on the target, how far off they stay, and the rotations that took them there."""
    with np.errstate(all="ignore"):  # a head whose points coincide gets NaN, and is left out
        heads, turns = superimpose(shapes, target, own)
    misfits = np.linalg.norm(heads[:, own] - target[own], axis=2).mean(axis=1)
    return heads, np.nan_to_num(misfits, nan=np.inf), turns


def _steady(own: Integers, theirs: Integers) -> Integers:
    """The matched points that expressions leave in place, if those are enough to align by."""
    steady = own[np.isin(theirs, STEADY_POINTS)]
    return steady if len(steady) >= 8 else own
