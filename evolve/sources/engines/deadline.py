"""Ends the queries of a job whose time is up."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from evolve.errors import EvolveError

_DEADLINE = ContextVar("deadline", default=math.inf)


class TimeUpError(EvolveError):
    """A query was cancelled because its job had no time left. Neither it nor its source is at fault."""

    def __init__(self) -> None:
        super().__init__("The time is up.")


@contextmanager
def until(moment: float) -> Iterator[None]:
    """In this block, a query is cancelled once `time.monotonic()` reaches the moment."""
    token = _DEADLINE.set(moment)
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def seconds_left() -> float:
    """It raises `TimeUpError` if there are none."""
    if (left := _DEADLINE.get() - time.monotonic()) <= 0:
        raise TimeUpError
    return left
