"""Serves the store to other programs."""
