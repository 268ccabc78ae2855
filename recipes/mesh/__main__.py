"""Make the package's `face_mesh/mesh.npz`, from sources whose terms allow commercial use.

They are ICT-FaceKit, FairFace, the London Set, MediaPipe's FaceLandmarker and the model `open`.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np

from pifa import Model
from pifa.arrays import Integers
from pifa.face_mesh.parts import OPENINGS, SKIN_VERTICES
from pifa.face_mesh.stored import StoredMesh
from pifa.geometry.scheme import built_in_indices
from recipes.data.facekit import FaceKit
from recipes.labels.landmarker import Landmarker
from recipes.mesh.heads import Registration, sample_heads, slid
from recipes.mesh.learning import corrected, correction, from_heads, tied
from recipes.mesh.photos import Photos, label_photos
from recipes.mesh.ties import ties
from recipes.mesh.unwrapping import texture_coordinates

# MediaPipe lists each triangle as its three edges.
_PRINT_TRIANGLES = """
from mediapipe.tasks.python.vision import FaceLandmarksConnections
print([edge.start for edge in FaceLandmarksConnections.FACE_LANDMARKS_TESSELATION])
"""
_OPEN_MOUTHS = 100  # heads whose mean is unwrapped, so that the texture has room for teeth


def tesselation(python: str) -> Integers:
    done = subprocess.run([python, "-c", _PRINT_TRIANGLES], capture_output=True, check=True)
    return np.reshape(json.loads(done.stdout), (-1, 3))


def learn_mesh(data: Path, photos: Photos, triangles: Integers) -> StoredMesh:
    kit, model = FaceKit.read(data / "ict-facekit"), Model.load("open").shape_model
    places, twins = Registration.read(data)

    # The first map only tells how far each vertex must slide over the skin.
    first = from_heads(sample_heads(kit, places, model), twins)
    places = slid(places, correction(first, photos, twins).mean[:, :2], kit)
    heads = sample_heads(kit, places, model)
    linear = from_heads(heads, twins)
    linear = corrected(linear, correction(linear, photos, twins), triangles)

    upper, lower = built_in_indices("upper_lip_inner lower_lip_inner")
    gaps = heads.landmarks[:, lower, 1] - heads.landmarks[:, upper, 1]
    jaw_drop, _ = np.polyfit(gaps, heads.landmarks.reshape(len(gaps), -1), 1)
    open_mouths = heads.landmarks[gaps.argsort()[-_OPEN_MOUTHS:]]
    gaping = linear(open_mouths.mean(axis=0, keepdims=True))[0, :SKIN_VERTICES]
    closed = np.concatenate([triangles, *(opening.triangles for opening in OPENINGS)])
    return StoredMesh(
        map=tied(
            linear, ties(gaping, triangles), np.concatenate([heads.landmarks, photos.landmarks])
        ),
        jaw_drop=jaw_drop.reshape(-1, 3),
        triangles=triangles,
        uv=texture_coordinates(gaping, closed, twins),
        twins=twins,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder: see docs/recipes.md")
    parser.add_argument("photos", type=Path, help="the folder of fetched repositories")
    parser.add_argument("--mediapipe", metavar="PYTHON", required=True, help="one that has it")
    options = parser.parse_args()
    labelled = label_photos(options.data, Landmarker(options.mediapipe, options.photos))
    learn_mesh(options.data, labelled, tesselation(options.mediapipe)).save()
