"""Matches a question with a stored tool and its arguments, with no model call."""
