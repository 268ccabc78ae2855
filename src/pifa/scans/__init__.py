"""Textured head scans: a renderer, and their 3D landmarks (MVFA, section 3)."""
