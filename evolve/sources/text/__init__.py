"""Documents and logs, as passages that can be searched and read."""

from evolve.sources.text.prose import sentences

__all__ = ["sentences"]
