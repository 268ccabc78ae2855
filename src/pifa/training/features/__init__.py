"""Linear and fern cascades."""
