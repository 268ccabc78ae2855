"""Learn where on the head a data set's labels are really put, and how precisely."""

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.geometry.fitting import Fit, Labelling, fit_faces
from pifa.training.data.symmetry import MIRROR

_RAYLEIGH_MEDIAN = 1.177  # the median length of a 2D error of unit deviation
_NOISE_INFLATION = 1.5  # a fit absorbs part of the noise, and neighbouring labels err together
# Without a floor in millimetres, a point that the fit follows closely would be trusted ever more.
_MIN_NOISE = 1.5
_OUTLIER = 2.5  # standard deviations off, at which a label has half its weight


def calibrate(
    labelling: Labelling, labels: Floats, mirror: Integers, trusted: Floats, rounds: int = 6
) -> Labelling:
    """The labelling with the offsets and the noise that (n,L,2) labels show.

    Offsets could also shift, turn or scale the whole head, which the pose would then undo. So that
    part is taken out, over the coordinates that `trusted` (L,3) weighs: those in which the labels
    and the model are taken to agree on average.
    """
    state = None
    for _ in range(rounds):
        fit = fit_faces(labelling, labels, state)
        state = fit.state
        offsets = labelling.offsets + _mean_offsets(fit, labelling.noise)
        offsets = (offsets + offsets[mirror] * MIRROR) / 2
        offsets -= _rigid_part(offsets, labelling.mean[labelling.paths[:, 0]], trusted)
        noise = np.nanmedian(np.linalg.norm(fit.residuals, axis=2), axis=0) / _RAYLEIGH_MEDIAN
        noise = _NOISE_INFLATION * (noise + noise[mirror]) / 2
        labelling = labelling._replace(offsets=offsets, noise=np.maximum(noise, _MIN_NOISE))
    return labelling


def _mean_offsets(fit: Fit, noise: Floats) -> Floats:
    """(L,3): the move of each point in the head that best explains its residuals."""
    axes = np.nan_to_num(fit.state.rotation[:, :2])
    weights = np.nan_to_num(1 / (1 + (fit.residuals**2).sum(axis=2) / (_OUTLIER * noise) ** 2))
    hessians = np.einsum("nl,nij->lij", weights, axes.mT @ axes) + np.eye(3)
    gradients = np.einsum("nl,nli->li", weights, np.nan_to_num(fit.residuals) @ axes)
    return np.linalg.solve(hessians, gradients[..., None])[..., 0]


def _rigid_part(offsets: Floats, points: Floats, weights: Floats) -> Floats:
    """The small shift, turn and zoom of (L,3) points that is nearest to their offsets."""
    shifts = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    turns = [np.cross(axis, points) for axis in np.eye(3)]
    jacobian = np.stack([*shifts, *turns, points], axis=-1)
    weighted = (jacobian * weights[..., None]).reshape(points.size, -1)
    amounts, *_ = np.linalg.lstsq(weighted, (offsets * weights).ravel())
    return jacobian @ amounts
