"""Trainers and augmentation. Inference never imports this package."""
