"""Run MediaPipe Face Mesh. It needs NumPy 1, so this file is run by another Python.

With `stills` or `video`, and two .npy files, it reads RGB frames from the first and writes their
(468,2) points to the second. With `photos FILE...` it only times them, for the benchmarks. It
prints the mean seconds for a frame.
"""

import sys
import time

import numpy as np

_VERTICES = 468


def main(kind: str, *paths: str) -> None:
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
    main(*sys.argv[1:])
