"""Looks at a source, and turns what it finds into questions."""
