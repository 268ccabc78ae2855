"""Rules that make the labels of hidden points agree with what people mean by them."""

import numpy as np
from scipy.special import expit, logit

from pifa.geometry.scheme import BUILT_IN_COUNT, built_in_indices
from pifa.geometry.shape_model import ShapeModel
from pifa.geometry.visibility import turned_logits
from pifa.training.data.faces import Faces
from pifa.training.networks.layer_loss import PRESUMED_CLEAR

_IS_INNER = ~np.isin(np.arange(BUILT_IN_COUNT), built_in_indices("*_jaw_* chin"))
_BEARD = [list(built_in_indices(f"{side}_jaw_[4-7]")) for side in ("right", "left")]
_UNDER_BEARD = list(built_in_indices("*_jaw_[2-8] chin"))
_NOSE = list(built_in_indices("nose_tip nose_base"))
_BEARDED_FROM, _NOSE_CLEAR_BELOW = 0.25, 0.3  # mean chances of being covered

# People call a point of the far side turned away once its skin is within 15 degrees of edge-on.
_GRAZING, _LOGITS_PER_FACING = 0.25, 15.0
_OFF_THE_MIDDLE = 4.0  # mm
# A teacher that has only seen pasted covers ranks real ones well, but gives them low odds. This
# chance of its own is where about half of the points are truly covered.
_EVEN_CHANCE, _SHARPENING, _CLEAR_BELOW = 0.025, 2.5, 0.1


def with_turned_by_rule(faces: Faces, model: ShapeModel) -> Faces:
    """For faces on which no person has marked the points that are turned away."""
    pose = faces.projection
    heads = zip(faces.shapes, pose.rotation, strict=True)
    logits = np.array([turned_logits(shape, rotation, model.normals) for shape, rotation in heads])
    is_far = faces.shapes[..., 0] * np.sign(pose.line_of_sight[:, :1]) > _OFF_THE_MIDDLE
    grazing = _LOGITS_PER_FACING * (_GRAZING - pose.facing(model.normals))
    return faces._replace(
        turned=expit(np.where(is_far & _IS_INNER, np.fmax(logits, grazing), logits))
    )


def with_real_covers(faces: Faces) -> Faces:
    """From the `covered` of a teacher that has only seen pasted covers."""
    raised = expit(_SHARPENING * (logit(faces.covered) - logit(_EVEN_CHANCE)))
    covered = np.where(_IS_INNER, raised, faces.covered)
    return faces._replace(covered=np.where(covered < _CLEAR_BELOW, PRESUMED_CLEAR, covered))


def without_beards(faces: Faces) -> Faces:
    """MERL-RAV calls a bearded jaw covered. A beard lies on both sides, and not on the nose."""
    covered = faces.covered.copy()
    known = np.ma.masked_invalid(covered)
    sides = [known[:, points].mean(axis=1).filled(1) for points in _BEARD]
    is_nose_clear = known[:, _NOSE].mean(axis=1).filled(1) < _NOSE_CLEAR_BELOW
    is_bearded = (np.minimum(*sides) > _BEARDED_FROM) & is_nose_clear
    covered[np.ix_(is_bearded, _UNDER_BEARD)] = 0
    return faces._replace(covered=covered)
