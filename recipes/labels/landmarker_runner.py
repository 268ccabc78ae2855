"""Run MediaPipe's FaceLandmarker. It needs NumPy 1, so this file is run by another Python.

It takes the task file, `stills` or `video`, a .npy file of RGB frames, and the .npz file to write.
`recipes.labels.landmarker` starts it, and describes the answer.
"""

import sys
import time

import numpy as np

_VERTICES, _BLENDSHAPES = 478, 51
_MILLISECONDS_A_FRAME = 33


def main(task: str, kind: str, frames_file: str, answer_file: str) -> None:
    import mediapipe
    from mediapipe.tasks.python import BaseOptions, vision

    frames = np.load(frames_file, mmap_mode="r")
    options = vision.FaceLandmarkerOptions(
        BaseOptions(task),
        vision.RunningMode.VIDEO if kind == "video" else vision.RunningMode.IMAGE,
        output_face_blendshapes=True,
        output_facial_transformation_matrixes=True,
    )
    meshes = np.full((len(frames), _VERTICES, 3), np.nan)
    blendshapes = np.full((len(frames), _BLENDSHAPES), np.nan)
    transforms, seconds = np.full((len(frames), 4, 4), np.nan), np.empty(len(frames))
    with vision.FaceLandmarker.create_from_options(options) as landmarker:
        for i, frame in enumerate(frames):
            image = mediapipe.Image(mediapipe.ImageFormat.SRGB, np.array(frame))
            started = time.process_time()
            if kind == "video":
                found = landmarker.detect_for_video(image, i * _MILLISECONDS_A_FRAME)
            else:
                found = landmarker.detect(image)
            seconds[i] = time.process_time() - started
            if found.face_landmarks:
                meshes[i] = [(point.x, point.y, point.z) for point in found.face_landmarks[0]]
                _neutral, *shapes = found.face_blendshapes[0]
                blendshapes[i] = [shape.score for shape in shapes]
                transforms[i] = found.facial_transformation_matrixes[0]
    # MediaPipe counts in shares of the image, from its corner.
    _, height, width, _ = frames.shape
    meshes = meshes * (width, height, width) - (0.5, 0.5, 0)
    np.savez(
        answer_file, meshes=meshes, blendshapes=blendshapes, transforms=transforms, seconds=seconds
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
