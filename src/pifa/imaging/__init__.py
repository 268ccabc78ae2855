"""Pixels in, pixels out: crops, pyramids and drawings."""
