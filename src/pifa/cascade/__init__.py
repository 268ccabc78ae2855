"""PIFA's cascaded coupled regressor."""
