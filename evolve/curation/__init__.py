"""Keeps the tool store right."""
