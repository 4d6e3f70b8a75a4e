"""A Python module of the user's own functions."""
