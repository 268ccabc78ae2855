"""Compiles some steps of aligning. On a first run, a second core does this ahead of the job."""

import gc

import numpy as np

from pifa.alignment import Alignment
from pifa.cascade.network import NetworkRegressor
from pifa.face_builder import build_faces
from pifa.imaging.picture import Picture
from pifa.model import Model


def rehearse() -> list[object]:
    """Build the mean face, and read its fields. The kernels are the same for all models."""
    model = Model.load("default")
    layer, square = model.cascade.regressors[-1], np.array([[0.0, 0, 1, 1]])
    assert isinstance(layer, NetworkRegressor)
    state = model.cascade.start(square).state
    outputs = layer.outputs.decode(np.zeros((1, layer.outputs.length), np.float32), square)
    picture = Picture.of(np.zeros((1, 1, 3), np.uint8))
    (face,) = build_faces(model, picture, Alignment(state, outputs["score"], outputs))
    # A job starts with the head's box, so the two meet in the middle.
    return [face.transform, face.gaze, face.head_box]


if __name__ == "__main__":
    gc.disable()
    rehearse()
