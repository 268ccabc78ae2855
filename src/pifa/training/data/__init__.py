"""From 2D labels to what every method learns from: a scheme on the head, 3D labels and crops."""
