"""MediaPipe FaceMesh. It needs NumPy 1, so `peers.py` runs this with another Python.

With `photos FILE...` it prints the mean seconds for each. With `stills` or `video`, and two
.npy files, it reads RGB frames from the first and writes their (468,2) points to the second.
"""

import sys
import time

import cv2
import mediapipe
import numpy as np

kind, *paths = sys.argv[1:]
if kind == "photos":
    frames = [cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB) for path in paths]
else:
    frames = np.load(paths[0])
with mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=kind != "video") as mesh:
    if len(frames) > 1:
        mesh.process(frames[0])
    started = time.perf_counter()
    found = [mesh.process(frame).multi_face_landmarks for frame in frames]
    print((time.perf_counter() - started) / len(frames))
if kind != "photos":
    points = [
        [(p.x, p.y) for p in own[0].landmark] if own else [(np.nan, np.nan)] * 468 for own in found
    ]
    np.save(paths[1], np.array(points) * frames.shape[2:0:-1] - 0.5)
