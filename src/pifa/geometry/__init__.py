"""Pose, shape model, visibility and fitting: pure functions on arrays."""
