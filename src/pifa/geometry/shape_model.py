"""The 3D landmark model (PIFA, Eq. 4), by Procrustes analysis and PCA."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers, require
from pifa.compiled import kernel, shared
from pifa.geometry.scheme import BUILT_IN_COUNT

MAX_MODES = 1000
"""Fitting solves a system of that many unknowns, so a damaged model must not claim more."""
_RANK_TOLERANCE = 1e-5  # the basis is float32, so a direction that is weaker than this is rounding
_PROCRUSTES_ROUNDS = 3  # the samples are roughly upright already, so their mean settles at once


class ShapeModel(NamedTuple):
    """A linear model of P points of the head, in millimetres.

    The first N are the landmarks. In any scheme but the built-in one, the 68 built-in points come
    next, so that a face's box means the same to every model. Those T together are the tracked
    points. The rest lie on the jaw's paths.
    """

    mean: Floats
    """(P,3), with the built-in points' centroid at the origin."""
    basis: Floats
    """(K,P,3) float32, scaled so that each coefficient has unit variance."""
    normals: Floats
    """(T,3): the tracked points' mean outward unit normals."""
    paths: Integers
    """(N,C): the points that each contour point may slide over. A fixed one repeats itself."""
    contour_offsets: Floats
    """(N,3): from there to where the 2D convention puts the point."""

    @property
    def landmarks(self) -> int:
        """N"""
        return len(self.paths)

    @property
    def tracked(self) -> int:
        """T"""
        return len(self.normals)

    @property
    def modes(self) -> int:
        """K"""
        return len(self.basis)

    @property
    def built_in(self) -> slice:
        """Where the built-in points are among the model's."""
        return slice(self.tracked - BUILT_IN_COUNT, self.tracked)

    def shapes(self, coefficients: Floats) -> Floats:
        """(n,T,3) tracked points for (n,K) coefficients."""
        mean, basis = self.mean[: self.tracked], self.basis[:, : self.tracked]
        return mean + np.tensordot(coefficients, basis, 1)

    def coefficients_of(self, shapes: Floats) -> Floats:
        """The (n,K) coefficients that come nearest to (n,T,3) tracked points."""
        basis = self.basis[:, : self.tracked].reshape(self.modes, -1).astype(np.float64)
        deviations = (shapes - self.mean[: self.tracked]).reshape(len(shapes), -1)
        return deviations @ np.linalg.pinv(basis, _RANK_TOLERANCE)

    def checked(self, count: int) -> "ShapeModel":
        """In the types that kernels take, and checked as a model of `count` landmarks."""
        model = ShapeModel(
            mean=np.ascontiguousarray(self.mean, np.float64),
            basis=np.ascontiguousarray(self.basis, np.float32),
            normals=np.ascontiguousarray(self.normals, np.float64),
            paths=np.ascontiguousarray(self.paths, np.int64),
            contour_offsets=np.ascontiguousarray(self.contour_offsets, np.float64),
        )
        model.check(count)
        return model

    def check(self, count: int) -> None:
        """Raise a ValueError unless the arrays suit each other. Kernels check no bounds."""
        require("mean", self.mean, np.float64, (None, 3))
        require("basis", self.basis, np.float32, (None, *self.mean.shape))
        require("normals", self.normals, np.float64, (None, 3))
        require("paths", self.paths, np.int64, (count, None), below=len(self.mean))
        require("contour_offsets", self.contour_offsets, np.float64, (count, 3))
        has_built_in = self.built_in.start == count or self.tracked == count == BUILT_IN_COUNT
        if not has_built_in or self.tracked > len(self.mean):
            raise ValueError("the shape model names points that it lacks")
        if self.modes > MAX_MODES:
            raise ValueError(f"the shape model has more modes than the limit, {MAX_MODES}")


@shared
def built_in_part(tracked: Floats) -> Floats:
    """The built-in points among (...,T,D) tracked ones, for code that has no model at hand."""
    return tracked[..., -BUILT_IN_COUNT:, :]


@kernel
def synthesize(mean: Floats, basis: Floats, coefficients: Floats, count: int) -> Floats:
    """The first `count` points (count,3) of the shape with these first coefficients."""
    shape = np.empty((count, 3))
    flat, flat_mean = shape.reshape(-1), mean.reshape(-1)
    flat_basis = basis.reshape(len(basis), -1)
    for i in range(len(flat)):
        flat[i] = flat_mean[i]
    # Adding four modes in each pass spares most loads and stores of the sums.
    in_fours = len(coefficients) // 4 * 4
    for k in range(0, in_fours, 4):
        a, b, c, d = coefficients[k], coefficients[k + 1], coefficients[k + 2], coefficients[k + 3]
        for i in range(len(flat) if abs(a) + abs(b) + abs(c) + abs(d) else 0):
            total = flat[i] + a * flat_basis[k, i] + b * flat_basis[k + 1, i]
            flat[i] = total + c * flat_basis[k + 2, i] + d * flat_basis[k + 3, i]
    for k in range(in_fours, len(coefficients)):
        for i in range(len(flat)):
            flat[i] += coefficients[k] * flat_basis[k, i]
    return shape


def farthest_points(points: Floats, count: int) -> Integers:
    """Up to `count` of (P,3) points, spread evenly by farthest-point sampling from the foremost."""
    chosen, distances = [int(points[:, 2].argmin())], np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distances.argmax()))
    return np.unique(chosen)


def fit_similarity(shapes: Floats, target: Floats) -> tuple[Floats, Floats, Floats]:
    """Scales (n,), rotations (n,3,3) and shifts (n,3) that bring (n,N,3) shapes onto a target.

    This is Umeyama's (1991) least-squares solution, which never mirrors a shape.
    """
    centres = shapes.mean(axis=1)
    centred = shapes - centres[:, None]
    left, singular_values, right = np.linalg.svd((target - target.mean(axis=0)).T @ centred)
    handedness = np.linalg.det(left @ right)
    left[:, :, 2] *= handedness[:, None]
    singular_values[:, 2] *= handedness
    rotations = left @ right
    scales = singular_values.sum(axis=1) / (centred**2).sum(axis=(1, 2))
    shifts = target.mean(axis=0) - scales[:, None] * np.einsum("nij,nj->ni", rotations, centres)
    return scales, rotations, shifts


def superimpose(shapes: Floats, target: Floats, anchors: Integers) -> tuple[Floats, Floats]:
    """(n,P,3) shapes with their `anchors` brought onto the target's, and the rotations used."""
    scales, rotations, shifts = fit_similarity(shapes[:, anchors], target[anchors])
    moved = scales[:, None, None] * shapes @ rotations.transpose(0, 2, 1) + shifts[:, None]
    return moved, rotations


def build_shape_model(
    samples: Floats, normals: Floats, paths: Integers, anchors: Integers, modes: int
) -> ShapeModel:
    """Learn a model from roughly upright (n,P,3) samples, whose mean size it keeps.

    `normals` (n,N,3) belong to the landmarks. The samples are superimposed on the points
    `anchors`: leave out those that an expression moves far, or opening the mouth tilts the head.
    """
    count = normals.shape[1]
    mean = samples.mean(axis=0)
    size = mean[anchors].std(axis=0).sum()
    for _ in range(_PROCRUSTES_ROUNDS):
        aligned, rotations = superimpose(samples, mean, anchors)
        mean = aligned.mean(axis=0)
        mean *= size / mean[anchors].std(axis=0).sum()
    aligned -= aligned[:, :count].mean(axis=1, keepdims=True)
    mean = aligned.mean(axis=0)
    deviations = (aligned - mean).reshape(len(samples), -1)

    # The landmarks alone choose the modes. The points on the paths follow them by regression.
    scores = np.linalg.svd(deviations[:, : 3 * count], full_matrices=False)[0][:, :modes]
    basis = (scores.T @ deviations / np.sqrt(len(samples))).reshape(modes, -1, 3)
    mean_normals = (normals @ rotations.transpose(0, 2, 1)).mean(axis=0)
    mean_normals /= np.linalg.norm(mean_normals, axis=1, keepdims=True)
    return ShapeModel(
        mean=mean,
        basis=basis.astype(np.float32),
        normals=mean_normals,
        paths=paths,
        contour_offsets=np.zeros((count, 3)),
    )
