"""Failures that reach the user as one line."""


class EvolveError(Exception):
    """A run failed. The message says why, and what to do."""


class InputError(EvolveError):
    """A file, flag or setting that the user gave cannot be used."""
