"""Pixels in, pixels out: windows, contrast and pyramids."""
