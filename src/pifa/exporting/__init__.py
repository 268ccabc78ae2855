"""A model as two ONNX graphs, for other runtimes."""
