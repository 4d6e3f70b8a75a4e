"""Repairs of a small model's query. They cost no tokens, and each mends one kind of slip."""
