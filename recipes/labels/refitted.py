"""Better labels, with a trained cascade's view of each face as the prior of its fit.

A third of AFLW's faces have only a dozen labelled points, which leave the jaw and the yaw loose.
"""

from pathlib import Path

import numpy as np

from pifa.arrays import Flags, Floats, Integers
from pifa.cascade.cascade import Cascade
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import Fit, fit_faces
from pifa.geometry.scheme import Scheme
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.windows import tight_boxes, window_axes
from pifa.training.data.faces import Faces
from recipes.labels.fitted import Marks, calibrated, fitted_faces, read_marks
from recipes.labels.self_taught import guess

# In millimetres. A guess's points err together, so each counts for less than it is worth alone.
GUESS_NOISE, GUESS_NOISE_ON_JAW = 6.0, 9.0


def convention_gap(marks: Marks, fit: Fit, guessed: Floats, mirror: Integers) -> Floats:
    """(68,3) millimetres from where MERL-RAV's annotators put each point to where 300-W's do."""
    frontal = (np.abs(fit.state.yaw) < 25) & ~marks.validation
    axes = window_axes(fit.state[frontal].upright_windows())
    misses, theirs = (marks.points[:, :68] - guessed)[frontal] @ axes.mT, marks.from_300w[frontal]
    gap = np.nanmedian(misses[theirs], axis=0) - np.nanmedian(misses[~theirs], axis=0)
    return np.pad((gap + gap[mirror] * (-1, 1)) / 2, ((0, 0), (0, 1)))


def relabelled_faces(data: Path, guide: Cascade, scheme: Scheme) -> tuple[ShapeModel, Faces, Flags]:
    """As `labelled_faces`, with every contour label in 300-W's convention."""
    marks, model = read_marks(data), guide.shape_model
    labelling = calibrated(marks, model, scheme)
    fit = fit_faces(labelling, marks.points)
    boxes = tight_boxes(fit.state.points(model))
    guessed = guess(
        guide, marks.images, np.where(np.isnan(boxes), (0, 0, 99, 99), boxes), scheme.mirror
    )[0]

    gap, others = (
        convention_gap(marks, fit, guessed.contour_points, scheme.mirror),
        ~marks.from_300w,
    )
    marks.points[others, :68] += gap @ np.nan_to_num(fit.state.axes[others]).mT
    labelling.offsets[:68] += gap

    noise = np.where(sliding_points(model.paths), GUESS_NOISE_ON_JAW, GUESS_NOISE)
    with_guesses = labelling.with_fixed_points(np.arange(68), noise)
    fit = fit_faces(with_guesses, np.hstack([marks.points, guessed.points]), fit.state)
    return model._replace(contour_offsets=labelling.offsets[:68]), *fitted_faces(marks, model, fit)
