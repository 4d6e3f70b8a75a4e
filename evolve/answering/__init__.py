"""Answers a question: from a stored tool or a composed query where that is sure, and else by a search."""
