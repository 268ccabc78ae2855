"""The map from a face's landmarks to its dense mesh."""
