"""Run MediaPipe. It needs NumPy 1, so this file is run by another Python.

- `landmarker TASK FRAMES.npy ANSWERS.npz` gives FaceLandmarker's `vertices` and `blendshapes`.
- `stills` or `video`, with `FRAMES.npy POINTS.npy`, gives Face Mesh's (468,2) points.
- `photos FILE...` only runs Face Mesh.

The last three print the mean seconds for a frame, for the benchmarks.
"""

import sys
import time

import numpy as np

_VERTICES, _WITH_IRISES, _BLENDSHAPES = 468, 478, 51


def landmarker(task: str, frames_file: str, answers_file: str) -> None:
    import mediapipe
    from mediapipe.tasks.python import BaseOptions, vision

    frames = np.load(frames_file)
    vertices = np.full((len(frames), _WITH_IRISES, 3), np.nan)
    blendshapes = np.full((len(frames), _BLENDSHAPES), np.nan)
    options = vision.FaceLandmarkerOptions(BaseOptions(task), output_face_blendshapes=True)
    with vision.FaceLandmarker.create_from_options(options) as model:
        for i, frame in enumerate(frames):
            found = model.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, frame))
            if found.face_landmarks:
                vertices[i] = [(point.x, point.y, point.z) for point in found.face_landmarks[0]]
                _neutral, *others = found.face_blendshapes[0]
                blendshapes[i] = [shape.score for shape in others]
    _, height, width, _ = frames.shape
    vertices = vertices * (width, height, width) - (0.5, 0.5, 0)
    np.savez(answers_file, vertices=vertices, blendshapes=blendshapes)


def face_mesh(kind: str, *paths: str) -> None:
    import cv2
    import mediapipe

    if kind == "photos":
        frames = [cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB) for path in paths]
    else:
        frames_file, points_file = paths
        frames = np.load(frames_file)
    with mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=kind != "video") as mesh:
        if len(frames) > 1:
            mesh.process(frames[0])  # The first call is slow, and is not timed.
        started = time.perf_counter()
        found = [mesh.process(frame).multi_face_landmarks for frame in frames]
        print((time.perf_counter() - started) / len(frames))
    if kind != "photos":
        points = np.full((len(frames), _VERTICES, 2), np.nan)
        for i, faces in enumerate(found):
            if faces:
                points[i] = [(point.x, point.y) for point in faces[0].landmark]
        # MediaPipe counts in shares of the image, from its corner.
        _, height, width, _ = frames.shape
        np.save(points_file, points * (width, height) - 0.5)


if __name__ == "__main__":
    kind, *paths = sys.argv[1:]
    if kind == "landmarker":
        landmarker(*paths)
    else:
        face_mesh(kind, *paths)
