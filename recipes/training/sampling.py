"""How often each training face is drawn. Rare poses and expressions are drawn more often."""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats
from pifa.geometry.blendshapes import BLENDSHAPES
from pifa.geometry.eyes import eye_means
from pifa.geometry.scheme import built_in_indices
from pifa.training.data.faces import Faces

_YAW_THAT_DOUBLES, _MAX_YAW = 60, 80  # degrees
_UPPER_LIP, _LOWER_LIP = built_in_indices("upper_lip_inner lower_lip_inner")
_USUAL_OPENING, _MAX_OPEN_MOUTH_WEIGHT = 11, 6  # mm; beyond it the weight grows with its square
_UPPER_LIDS, _LOWER_LIDS = (
    list(built_in_indices(f"*_eye_{lid}_inner *_eye_{lid}_outer")) for lid in ("upper", "lower")
)
_CLOSED_EYE, _CLOSED_EYES_WEIGHT = 3.5, 3  # mm between the lids
_USUAL_GLANCE, _MAX_GLANCE_WEIGHT = 2.0, 3  # mm from an eye's middle to its iris, as for the mouth
_CLEAR_BLENDSHAPE = 0.3  # a face that has one of the rarer so strongly comes twice as often
_RARE_BLENDSHAPES = [
    i for i, name in enumerate(BLENDSHAPES) if name.startswith(("brow", "eyeWide", "mouthFrown"))
]


class Mixture(NamedTuple):
    faces: Faces
    chances: Floats
    """(n,): how often each is drawn. They sum to 1."""


def mixture(*shares: tuple[Faces, float]) -> Mixture:
    """Several sets as one, each with its share of the draws."""
    chances = np.concatenate([share * chances_of(faces) for faces, share in shares])
    return Mixture(Faces.concatenate([faces for faces, _ in shares]), chances / chances.sum())


def chances_of(faces: Faces) -> Floats:
    """(n,), summing to 1."""
    pose, contour = faces.projection, faces.contour_points
    for_yaw = 1 + np.abs(pose.yaw).clip(0, _MAX_YAW) / _YAW_THAT_DOUBLES
    for_pitch = 1 + np.abs(pose.line_of_sight[:, 1])
    opening = faces.shapes[:, _LOWER_LIP, 1] - faces.shapes[:, _UPPER_LIP, 1]
    for_mouth = np.clip((opening / _USUAL_OPENING) ** 2, 1, _MAX_OPEN_MOUTH_WEIGHT)
    lid_gaps = np.linalg.norm(contour[:, _UPPER_LIDS] - contour[:, _LOWER_LIDS], axis=2)
    widest_gap = np.fmax.reduce(lid_gaps, axis=1) / pose.scale
    for_eyes = np.where(widest_gap < _CLOSED_EYE, _CLOSED_EYES_WEIGHT, 1)
    glances = np.linalg.norm((faces.irises - eye_means(contour, axis=1)).mean(axis=1), axis=1)
    for_gaze = np.fmax((glances / pose.scale / _USUAL_GLANCE) ** 2, 1).clip(1, _MAX_GLANCE_WEIGHT)
    for_expression = 1 + (faces.blendshapes[:, _RARE_BLENDSHAPES] > _CLEAR_BLENDSHAPE).any(axis=1)
    weights = for_yaw * for_pitch * for_mouth * for_eyes * for_gaze * for_expression
    return weights / weights.sum()
