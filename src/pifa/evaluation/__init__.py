"""Error measures and benchmark protocols."""
