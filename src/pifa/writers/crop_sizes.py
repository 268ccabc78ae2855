"""The styles of crop, apart from the code that makes them, which is slow to import."""

CROP_SIZES = {"arcface": 112, "ffhq": 1024}
"""Each style's usual side, in pixels."""
