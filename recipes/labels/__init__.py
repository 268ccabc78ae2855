"""The 3D labels of those photos: fitted to 2D labels that people made, or model-labelled."""
