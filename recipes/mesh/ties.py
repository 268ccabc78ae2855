"""Ties the mesh to the landmarks, by conditioning a Gaussian process over its surface.

The process spreads each pull along the mesh's edges. So it goes round the eyes and the mouth, and
one lip does not drag the other.
"""

from typing import NamedTuple

import numpy as np

from pifa.arrays import Floats, Integers
from pifa.face_mesh.parts import OPENINGS, SKIN_VERTICES
from pifa.geometry.scheme import BUILT_IN_COUNT, built_in_indices

# The vertices that are these landmarks.
_SAME = {
    "right_eye_*": (33, 160, 158, 133, 153, 144),
    "left_eye_*": (362, 385, 387, 263, 373, 380),
    "*_mouth_corner *_mouth_corner_inner": (61, 291, 78, 308),
    "*upper_lip *upper_lip_?": (0, 39, 37, 267, 269),
    "*lower_lip *lower_lip_?": (17, 405, 314, 84, 181),
    "*upper_lip_inner *lower_lip_inner": (82, 13, 312, 317, 14, 87),
    "nose_tip": (4,),
}
SAME = {
    landmark: vertex
    for names, vertices in _SAME.items()
    for landmark, vertex in zip(built_in_indices(names), vertices, strict=True)
}
_REACH = 2.0  # mm. The modes already follow the landmarks, so what is left is a small, local pull


class Ties(NamedTuple):
    """R conditions, which hold on each axis: `of_vertices @ mesh == of_landmarks @ landmarks`."""

    of_vertices: Floats
    """(R,468)"""
    of_landmarks: Floats
    """(R,68)"""
    gain: Floats
    """(468,R): how the vertices move to meet each condition that they miss."""


def ties(mean: Floats, triangles: Integers) -> Ties:
    """For a mean mesh (468,3) whose eyes and mouth are open."""
    vertices, landmarks = np.eye(SKIN_VERTICES), np.eye(BUILT_IN_COUNT)
    rows = [(vertices[vertex], landmarks[landmark]) for landmark, vertex in SAME.items()]

    # Each other gap between lids or lips is a multiple of those beside it, so all shut together.
    landmark_at = {vertex: landmarks[landmark] for landmark, vertex in SAME.items()}
    for opening in OPENINGS:
        upper, lower = opening.pairs.T
        widths, places = mean[lower, 1] - mean[upper, 1], np.arange(len(upper))
        tied = np.flatnonzero(np.isin(upper, list(landmark_at)))
        gaps = np.array([(landmark_at[lower[i]] - landmark_at[upper[i]]) / widths[i] for i in tied])
        for i in np.setdiff1d(places, tied):
            shares = [np.interp(i, tied, one) for one in np.eye(len(tied))]
            rows.append((vertices[lower[i]] - vertices[upper[i]], widths[i] * (shares @ gaps)))

    of_vertices, of_landmarks = map(np.array, zip(*rows, strict=True))
    spread = _covariance(mean, triangles) @ of_vertices.T
    return Ties(of_vertices, of_landmarks, spread @ np.linalg.inv(of_vertices @ spread))


def _covariance(mean: Floats, triangles: Integers) -> Floats:
    """(468,468): Matérn's, from the Laplacian of the mesh (Lindgren, Rue and Lindström, 2011)."""
    starts, ends = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    springs = np.zeros((len(mean), len(mean)))
    springs[starts, ends] = springs[ends, starts] = ((mean[starts] - mean[ends]) ** 2).sum(1) ** -1
    laplacian = np.diag(springs.sum(axis=1)) - springs
    smoothing = np.linalg.inv(np.eye(len(mean)) + _REACH**2 * laplacian)
    return smoothing @ smoothing
