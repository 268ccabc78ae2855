"""From labels to a training set, and the augmentation that all methods share."""
