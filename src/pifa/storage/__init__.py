"""Model archives and ONNX sessions. Nothing here knows an alignment method."""
