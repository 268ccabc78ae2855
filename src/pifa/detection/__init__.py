"""The multi-view face detector."""
