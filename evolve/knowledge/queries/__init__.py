"""Makes tools, joins and proposals of known-good SQL."""
