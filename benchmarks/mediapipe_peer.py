"""Print MediaPipe FaceMesh's mean seconds for each of the photos named.

It needs NumPy 1, so `speed.py` runs it with another environment's Python.
"""

import sys
import time

import cv2
import mediapipe

photos = [cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB) for path in sys.argv[1:]]
with mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True) as mesh:
    if len(photos) > 1:
        mesh.process(photos[0])
    started = time.perf_counter()
    for photo in photos:
        mesh.process(photo)
    print((time.perf_counter() - started) / len(photos))
