"""Tells who can read a file."""

import os
import stat
from contextlib import contextmanager


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_to_others(folder):
    """The folder, and whatever is below it, if a group or everyone has any access."""
    return [path for path in (folder, *folder.rglob("*")) if mode(path) & 0o077]


@contextmanager
def umask(mask):
    earlier = os.umask(mask)
    try:
        yield
    finally:
        os.umask(earlier)
