"""The built-in probes: which queries make sense of a source, how each is said, and how it evolves."""
