"""Exported graphs, chained as an app would."""

import numpy as np

import pifa  # noqa: F401 (it switches off the telemetry of the next import)

# isort: split
import onnxruntime


class Graphs:
    def __init__(self, folder):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.folder = folder
        self.detector, self.aligner = (
            onnxruntime.InferenceSession(folder / f"{name}.onnx", options)
            for name in ("detector", "aligner")
        )
        self.names = [output.name for output in self.aligner.get_outputs()]

    def candidates(self, image, min_face=40):
        names = ["boxes", "rolls", "scores", "hints"]
        inputs = {"image": image, "min_face": np.array(min_face, np.float32)}
        return dict(zip(names, self.detector.run(names, inputs), strict=True))

    def __call__(self, image, boxes=None, rolls=None, min_face=40):
        if boxes is None:
            inputs = self.candidates(image, min_face)
            del inputs["scores"]
        else:
            inputs = {
                "boxes": np.array(boxes, np.float32).reshape(-1, 4),
                "rolls": np.array(np.zeros(len(boxes)) if rolls is None else rolls, np.float32),
                "hints": np.zeros((0, 3), np.float32),
            }
        outputs = self.aligner.run(self.names, inputs | {"image": image})
        return dict(zip(self.names, outputs, strict=True))
