"""The multi-view active shape model with 3D view estimation (MVFA)."""
