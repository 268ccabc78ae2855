"""Compiles the last steps of aligning. On a first run, a second core does this ahead of the job."""

import gc

import numpy as np

from pifa.alignment import Alignment
from pifa.cascade.network import NetworkRegressor
from pifa.face_builder import build_faces
from pifa.geometry.state import FaceState
from pifa.imaging.picture import Picture
from pifa.model import Model


def rehearse() -> None:
    """Build the mean face, and read its fields. The kernels are the same for all models."""
    model = Model.load("default")
    layer = model.cascade.regressors[-1]
    assert isinstance(layer, NetworkRegressor)
    values, window = np.zeros((1, layer.outputs.length), np.float32), np.array([[0.0, 0, 1, 0]])
    outputs = layer.outputs.decode(values, window)
    state = FaceState(
        scale=np.ones(1),
        rotation=np.eye(3)[None],
        translation=outputs["translation"],
        coefficients=outputs["coefficients"],
    )
    picture = Picture.of(np.zeros((1, 1, 3), np.uint8))
    (face,) = build_faces(model, picture, Alignment(state, outputs["score"], outputs))
    face.to_dict()


if __name__ == "__main__":
    gc.disable()
    rehearse()
