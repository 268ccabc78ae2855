"""Faces that are model-labelled by a cascade."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pifa.arrays import Floats, Pixels
from pifa.cascade.cascade import Cascade
from pifa.geometry.eyes import eye_means
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.training.data.faces import Faces


class Guesses(NamedTuple):
    faces: Faces
    scores: Floats
    """(n,), as in `Alignment`."""


def guess(guide: Cascade, images: list[Pixels], boxes: Floats) -> Guesses:
    """What the guide finds in each image from its box. A label that it does not give is NaN."""
    model = guide.shape_model
    alignments = [
        guide.align(Picture.of(np.ascontiguousarray(image)), box[None])
        for image, box in zip(images, boxes, strict=True)
    ]
    state = FaceState.concatenate([alignment.state for alignment in alignments])
    details = {
        name: np.concatenate([alignment.details[name] for alignment in alignments])
        for name in alignments[0].details
    }
    shapes = model.shapes(state.coefficients)
    faces = Faces.unlabelled(images, state.projection, shapes, model.landmarks)
    labels = {
        name: expit(details[name]) for name in details.keys() & {"turned", "covered", "blendshapes"}
    }
    labels["contour_points"] = state.contour_points(model) + details.get("move", 0)
    if "irises" in details:
        labels["irises"] = eye_means(faces.points, axis=1) + details["irises"]
    scores = np.concatenate([alignment.scores for alignment in alignments])
    return Guesses(faces._replace(boxes=boxes, **labels), scores)
