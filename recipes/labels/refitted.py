"""Better labels, with a trained cascade's view of each face as the prior of its fit.

A third of AFLW's faces have only a dozen labelled points, which leave the jaw and the yaw loose.
"""

from pathlib import Path

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.cascade.cascade import Cascade
from pifa.geometry.contour import sliding_points
from pifa.geometry.fitting import fit_faces
from pifa.geometry.scheme import Scheme
from pifa.geometry.state import FaceState
from pifa.geometry.windows import tight_boxes, window_axes
from pifa.training.data.guessing import guess
from recipes.data.datasets import Marks, read_marks
from recipes.labels.fitted import FittedSet, calibrated_labelling, fitted_set
from recipes.labels.mixing import mixed

# In millimetres. A guess's points err together, so each counts for less than it is worth alone.
_GUESS_NOISE, _GUESS_NOISE_ON_JAW = 6.0, 9.0
_FRONTAL_YAW = 25  # degrees, within which both data sets have many faces
_ANY_BOX = 0, 0, 99, 99  # for a face that has no fit, and is left out in the end


def relabelled_faces(data: Path, guide: Cascade, scheme: Scheme) -> FittedSet:
    """As `labelled_faces`, with every contour label in 300-W's convention."""
    marks, model = read_marks(data), guide.shape_model
    labelling = calibrated_labelling(marks, model, scheme)
    state = fit_faces(labelling, marks.points).state
    boxes = tight_boxes(state.points(model))
    boxes = np.where(np.isnan(boxes), _ANY_BOX, boxes)
    guessed = guess(guide, marks.images, boxes).faces
    twins = guessed.mirror_images(scheme.mirror)
    twins = guess(guide, twins.images, twins.boxes).faces
    guessed = mixed(guessed, twins.mirror_images(scheme.mirror), share=0.5)

    gap = _convention_gap(marks, state, guessed.contour_points, scheme.mirror)
    from_aflw = ~marks.from_300w
    marks.contour_points[from_aflw] += gap @ np.nan_to_num(state.axes[from_aflw]).mT
    labelling.offsets[: model.landmarks] += gap

    noise = np.where(sliding_points(model.paths), _GUESS_NOISE_ON_JAW, _GUESS_NOISE)
    with_guesses = labelling.with_fixed_points(np.arange(model.landmarks), noise)
    fit = fit_faces(with_guesses, np.hstack([marks.points, guessed.points]), state)
    return fitted_set(marks, model, labelling, fit)


def _convention_gap(marks: Marks, state: FaceState, guessed: Floats, mirror: Integers) -> Floats:
    """(68,3) millimetres from where MERL-RAV's annotators put each point to where 300-W's do.

    No face has both, so each set is compared with the guide's guesses.
    """
    frontal = (np.abs(state.yaw) < _FRONTAL_YAW) & ~marks.validation
    to_upright = window_axes(state[frontal].upright_windows())
    from_guess = (marks.contour_points - guessed)[frontal] @ to_upright.mT
    in_300w = marks.from_300w[frontal]
    gap = np.nanmedian(from_guess[in_300w], axis=0) - np.nanmedian(from_guess[~in_300w], axis=0)
    symmetric = (gap + gap[mirror] * (-1, 1)) / 2
    return np.column_stack([symmetric, np.zeros(len(gap))])
