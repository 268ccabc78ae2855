"""One command for each shipped model."""
